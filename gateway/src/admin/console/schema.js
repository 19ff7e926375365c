// Reading a tool's input schema. It comes from a spec or an upstream, so any part may be missing or recursive.

/**
 * @typedef {{
 *   $ref?: string, title?: string, description?: string, type?: string | string[], format?: string,
 *   enum?: unknown[], const?: unknown, default?: unknown, examples?: unknown[], deprecated?: boolean,
 *   minimum?: number, maximum?: number, exclusiveMinimum?: number, exclusiveMaximum?: number, multipleOf?: number,
 *   minLength?: number, maxLength?: number, pattern?: string, items?: Schema, minItems?: number, maxItems?: number,
 *   properties?: Record<string, Schema>, required?: string[], minProperties?: number,
 *   allOf?: Schema[], anyOf?: Schema[], oneOf?: Schema[], "x-mcp-header"?: string,
 * }} Schema
 */

const DEEPEST_TYPE = 3;
const MOST_TYPES = 200;
const MOST_PARTS = 100;

/** @type {<T>(list: T[] | undefined) => T[]} */
export const listed = (list) => (Array.isArray(list) ? list : []);

/** @type {(reference: string, root: Schema) => Schema | undefined} */
function referenced(reference, root) {
  const [start, ...keys] = reference.split("/").map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
  return start === "#" ? keys.reduce((node, key) => Object(node)[key], root) : undefined;
}

/**
 * One schema that says what `schema`, its `$ref` and its `allOf` say together.
 * @param {Schema | undefined} schema
 * @param {Schema} root
 */
export function flattened(schema, root) {
  const parts = new Set([schema]);
  /** @type {Schema} */
  let whole = {};
  for (const part of parts) {
    if (typeof part !== "object" || part === null) continue;
    const { $ref, allOf, ...own } = part;
    const properties = new Map(Object.entries(whole.properties ?? {}));
    for (const [name, member] of Object.entries(own.properties ?? {})) {
      const earlier = properties.get(name);
      properties.set(name, earlier ? { allOf: [earlier, member] } : member);
    }
    const required = [...listed(whole.required), ...listed(own.required)];
    whole = { ...own, ...whole, properties: Object.fromEntries(properties), required };
    if (parts.size > MOST_PARTS) continue;
    if (typeof $ref === "string") parts.add(referenced($ref, root));
    for (const other of listed(allOf)) parts.add(other);
  }
  return whole;
}

/**
 * The forms of a union, each flattened.
 * @type {(flat: Schema, root: Schema) => Schema[]}
 */
export const alternatives = (flat, root) => listed(flat.oneOf ?? flat.anyOf).map((it) => flattened(it, root));

/**
 * The members of an object, each flattened.
 * @param {Schema} flat
 * @param {Schema} root
 */
export function members(flat, root = flat) {
  return Object.entries(flat.properties ?? {}).map(([name, member]) => ({
    name,
    schema: flattened(member, root),
    isRequired: listed(flat.required).includes(name),
  }));
}

/**
 * The types that a schema states, or that its other keywords imply.
 * @param {Schema} flat
 */
export function types(flat) {
  if (flat.type) return [flat.type].flat();
  if (Object.keys(flat.properties ?? {}).length > 0) return ["object"];
  if (flat.items) return ["array"];
  return choices(flat).map((value) => (value === null ? "null" : Array.isArray(value) ? "array" : typeof value));
}

/** @param {Schema} flat */
export const choices = (flat) => (flat.const === undefined ? listed(flat.enum) : [flat.const]);

/** @type {(flat: Schema, root: Schema, depth: number, budget: {left: number}) => string[]} */
function typeNames(flat, root, depth, budget) {
  if (depth > DEEPEST_TYPE || --budget.left < 0) return types(flat);
  const named = (/** @type {string} */ type) => {
    const items = type === "array" ? typeNames(flattened(flat.items, root), root, depth + 1, budget) : [];
    if (items.length === 0) return type;
    return `array of ${items.length > 1 ? `(${items.join(" | ")})` : items[0]}`;
  };
  const own = types(flat).map(named);
  if (own.length > 0) return [...new Set(own)];
  return [...new Set(alternatives(flat, root).flatMap((it) => typeNames(it, root, depth + 1, budget)))];
}

/** @type {(flat: Schema, root: Schema) => string} */
export const typeName = (flat, root) => typeNames(flat, root, 0, { left: MOST_TYPES }).join(" | ") || "any";
