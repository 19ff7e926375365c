// Arguments to start typing from: only what is required, with values that the schema accepts.

/** @import { Schema } from "./schema.js" */
import { isDigits } from "./json.js";
import { alternatives, choices, flattened, listed, members, types } from "./schema.js";

/** A schema may require itself, or a great many items. */
const DEEPEST = 12;
const MOST_VALUES = 500;
const LONGEST_TEXT = 1000;

const OF_FORMAT = new Map([
  ["date", "2030-01-31"],
  ["date-time", "2030-01-31T12:00:00Z"],
  ["time", "12:00:00Z"],
  ["duration", "P1D"],
  ["email", "name@example.com"],
  ["hostname", "example.com"],
  ["ipv4", "192.0.2.1"],
  ["ipv6", "2001:db8::1"],
  ["uri", "https://example.com/"],
  ["url", "https://example.com/"],
  ["uuid", "00000000-0000-4000-8000-000000000000"],
]);

/**
 * A number that is too long to be exact is not parsed as one.
 * @param {unknown} value
 */
const bound = (value) => (typeof value === "number" ? value : undefined);

/** @param {Schema} flat */
function text({ format = "", minLength, maxLength }) {
  // An empty string is refused in a path.
  const padded = "text".padEnd(Math.min(bound(minLength) ?? 0, LONGEST_TEXT), "x");
  return OF_FORMAT.get(format) ?? padded.slice(0, bound(maxLength));
}

/** @type {(flat: Schema, type: string) => unknown} */
function number(flat, type) {
  if (isDigits(flat.minimum)) return flat.minimum;
  const [above, below] = [bound(flat.exclusiveMinimum) ?? -Infinity, bound(flat.exclusiveMaximum) ?? Infinity];
  const [least, most] = [bound(flat.minimum) ?? above, bound(flat.maximum) ?? below];
  const step = bound(flat.multipleOf) ?? 1;
  const [first, last] = [Math.ceil(least / step) * step, Math.floor(most / step) * step];
  const candidates = [step, first, first + step, last, last - step, ...(type === "number" ? [(least + most) / 2] : [])];
  return candidates.find((it) => it >= least && it <= most && it > above && it < below) ?? 1;
}

/** @param {Schema} root */
export function startingArguments(root) {
  let left = MOST_VALUES;

  /** @type {(flat: Schema, depth: number) => object} */
  function object(flat, depth) {
    const all = members(flat, root);
    const names = new Set(flat.required);
    for (const { name } of all) if (names.size < (bound(flat.minProperties) ?? 0)) names.add(name);
    const of = (/** @type {string} */ name) => value(all.find((it) => it.name === name)?.schema ?? {}, depth + 1);
    return Object.fromEntries([...names].map((name) => [name, of(name)]));
  }

  /** @type {(flat: Schema, depth: number) => unknown} */
  function value(flat, depth) {
    if (depth > DEEPEST || --left < 0) return null;
    const stated = choices(flat).find((it) => it !== null) ?? flat.default ?? listed(flat.examples)[0];
    if (stated !== undefined && depth > 0) return stated;
    const form = alternatives(flat, root).find((it) => it.type !== "null");
    if (form) {
      const common = { ...flat, oneOf: form.oneOf, anyOf: form.anyOf };
      return value(flattened({ allOf: [common, form] }, root), depth + 1);
    }
    const implied = depth === 0 || listed(flat.required).length > 0 ? "object" : "string";
    const type = types(flat).find((it) => it !== "null") ?? types(flat)[0] ?? implied;
    switch (type) {
      case "string":
        return text(flat);
      case "integer":
      case "number":
        return number(flat, type);
      case "boolean":
        return false;
      case "array": {
        const length = Math.min(bound(flat.minItems) ?? 0, left);
        return Array.from({ length }, () => value(flattened(flat.items, root), depth + 1));
      }
      case "null":
        return null;
      default:
        return object(flat, depth);
    }
  }

  return value(flattened(root, root), 0);
}
