// The field for one value of a template.

/** @import { Declaration } from "./types.js" */
import { html } from "../dom.js";
import { isDigits, parseExact } from "../json.js";
import { field, FieldFault, input, select, VERBATIM } from "./form.js";

/** @type {Partial<Record<Declaration["type"], string>>} */
const HINTS = {
  secret: "A secret. It is never shown again.",
  list: 'A JSON list, such as `["a", "b"]`.',
  any: "Text, or JSON such as `100` or `true`.",
};

/** @param {unknown} value */
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/**
 * @param {string} text
 * @returns {unknown} The text itself, if it is not JSON.
 */
function jsonOrText(text) {
  try {
    return parseExact(text);
  } catch {
    return text;
  }
}

/**
 * @param {Declaration} declared
 * @param {string} name
 * @param {string} text
 */
function controlFor({ type, required, default: usual }, name, text) {
  if (type === "boolean") {
    const unset = required ? "Choose…" : `The default (${asText(usual)})`;
    return Object.assign(select(name, [["", unset], ["true", "true"], ["false", "false"]], text), { required });
  }
  const attributes = { name, required, placeholder: !required && asText(usual), ...VERBATIM };
  // A browser would offer to store a password field, and an input drops line breaks.
  if (type === "secret") return html("textarea", { ...attributes, class: "secret", rows: 1 });
  if (type === "list" || text.includes("\n")) return html("textarea", attributes, text);
  return input(name, { ...attributes, value: text, inputmode: type === "url" && "url" });
}

/** @param {Declaration} declared */
function hintFor({ type, description, hosts, required, default: usual }) {
  const where = hosts && `A URL on ${hosts.map((host) => `\`${host}\``).join(" or ")}.`;
  const otherwise = !required && type !== "boolean" && `If empty, it is the template's \`${asText(usual) || '""'}\`.`;
  return [description?.replace(/[^.!?\s]$/, "$&."), where, HINTS[type], otherwise].filter(Boolean).join(" ");
}

/**
 * @param {Declaration} declared
 * @param {unknown} [stored]
 */
export function valueField(declared, stored) {
  const [name, { type }] = [`values.${declared.name}`, declared];
  const control = controlFor(declared, name, stored === undefined ? "" : asText(stored));
  const untouched = control.value;
  /** Undefined leaves the value to the template's default. */
  function read() {
    // A stored text such as "100" must not turn into a number by passing through the form.
    if (type === "any" && control.value === untouched) return stored;
    if (control.value === "") return stored === "" ? stored : undefined;
    if (type === "text" || type === "secret") return control.value;
    if (type === "url") return control.value.trim();
    const value = jsonOrText(control.value);
    if (type === "number" && typeof value !== "number" && !isDigits(value)) throw new FieldFault(name, "This is not a number.");
    if (type === "list" && !Array.isArray(value)) throw new FieldFault(name, "This is not a JSON list.");
    return value;
  }
  return { name: declared.name, element: field(declared.name, control, hintFor(declared)), read };
}
