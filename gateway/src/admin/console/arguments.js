// A tool's arguments, as a tree that opens as far as the reader goes.

/** @import { Child } from "./dom.js" */
/** @import { Schema } from "./schema.js" */
import { html } from "./dom.js";
import { counted } from "./format.js";
import { markdown } from "./markdown.js";
import { alternatives, choices, flattened, listed, members, typeName } from "./schema.js";

/** The fields of a body are open at first, and those inside them are not. */
const DEEPEST_OPEN = 1;
/** A union of one form is shown as that form, which may be the union itself. */
const DEEPEST_INLINE = 8;

/** @type {[keyof Schema, string][]} */
const LIMITS = [
  ["default", "Default"],
  ["format", "Format"],
  ["pattern", "Pattern"],
  ["minimum", "At least"],
  ["exclusiveMinimum", "Above"],
  ["maximum", "At most"],
  ["exclusiveMaximum", "Below"],
  ["minLength", "Shortest"],
  ["maxLength", "Longest"],
  ["minItems", "Fewest items"],
  ["maxItems", "Most items"],
];

/** @param {Schema} flat */
function limits(flat) {
  const fact = (/** @type {string} */ title, /** @type {unknown[]} */ values) =>
    html("span", {}, title, ...values.flatMap((value) => [" ", html("code", {}, JSON.stringify(value))]));
  const facts = LIMITS.filter(([key]) => flat[key] !== undefined).map(([key, title]) => fact(title, [flat[key]]));
  const values = choices(flat);
  if (values.length > 0) facts.unshift(fact(values.length > 1 ? "One of" : "Always", values));
  return facts.length > 0 && html("p", { class: "limits" }, ...facts);
}

/**
 * A part that is drawn when it is first opened, since a schema may hold itself.
 * @param {string} title
 * @param {boolean} isOpen
 * @param {() => Child[]} draw
 */
function branch(title, isOpen, draw) {
  const element = html("details", { open: isOpen }, html("summary", {}, title));
  const fill = () => element.append(html("div", { class: "branch" }, ...draw()));
  if (isOpen) fill();
  else element.addEventListener("toggle", fill, { once: true });
  return element;
}

/** @type {(flat: Schema, root: Schema, depth: number) => HTMLElement} */
function fields(flat, root, depth) {
  const entries = members(flat, root).flatMap(({ name, schema, isRequired }) => [
    html(
      "dt",
      {},
      html("code", {}, name),
      html("span", { class: "muted" }, typeName(schema, root)),
      isRequired && html("span", { class: "tally" }, "required"),
      schema.deprecated === true && html("span", { class: "tally warn" }, "deprecated"),
    ),
    html("dd", { class: "muted" }, ...about(schema, root, depth + 1)),
  ]);
  return html("dl", { class: "arguments" }, ...entries);
}

/** @param {Schema} flat */
const fieldCount = (flat) => Object.keys(flat.properties ?? {}).length;

/**
 * Whether there is more to say of a schema than its type.
 * @param {Schema} flat
 */
const hasDetail = (flat) =>
  fieldCount(flat) + listed(flat.required).length > 0 ||
  Boolean(flat.description ?? flat.items ?? flat.oneOf ?? flat.anyOf ?? limits(flat));

/**
 * A schema that has no name of its own.
 * @type {(title: string, flat: Schema, root: Schema, depth: number) => HTMLElement}
 */
function part(title, flat, root, depth) {
  return branch(title, depth <= DEEPEST_OPEN, () => [
    ...describe(flat),
    fieldCount(flat) > 0 && fields(flat, root, depth),
    ...inner(flat, root, depth + 1),
  ]);
}

/** @type {(flat: Schema, root: Schema, depth: number) => Child[]} */
function forms(flat, root, depth) {
  // The type's name has said whether null will do.
  const all = alternatives(flat, root).filter((it) => it.type !== "null");
  if (!all.some(hasDetail)) return [];
  if (all[0] && all.length === 1 && depth < DEEPEST_INLINE) return about(all[0], root, depth + 1);
  const form = (/** @type {Schema} */ it) => {
    const undeclared = listed(it.required).filter((name) => !it.properties?.[name]);
    const title = String(it.title ?? (undeclared.length > 0 ? `With ${undeclared.join(", ")}` : typeName(it, root)));
    const isBare = !hasDetail({ ...it, required: [] });
    return isBare ? html("p", {}, title) : part(title, it, root, depth);
  };
  return [html("div", { class: "forms" }, html("p", {}, flat.oneOf ? "One of:" : "Any of:"), ...all.map(form))];
}

/** @type {(flat: Schema) => Child[]} */
const describe = (flat) => [typeof flat.description === "string" && markdown(flat.description), limits(flat)];

/**
 * The items of an array, and the forms of a union.
 * @type {(flat: Schema, root: Schema, depth: number) => Child[]}
 */
function inner(flat, root, depth) {
  const item = flattened(flat.items, root);
  return [hasDetail(item) && part("Each item", item, root, depth), ...forms(flat, root, depth)];
}

/** @type {(flat: Schema, root: Schema, depth: number) => Child[]} */
function about(flat, root, depth) {
  const count = fieldCount(flat);
  const own = count > 0 && branch(counted(count, "field"), depth <= DEEPEST_OPEN, () => [fields(flat, root, depth)]);
  return [...describe(flat), own, ...inner(flat, root, depth)];
}

/** @param {Schema} root */
export function argumentTree(root) {
  const flat = flattened(root, root);
  const parts = [fieldCount(flat) > 0 && fields(flat, root, 0), ...forms(flat, root, 0)];
  return parts.some(Boolean) ? parts : [html("p", { class: "muted" }, "None.")];
}
