// Reading a tool's input schema. It comes from a spec or an upstream, so any part may be missing or recursive.

/** @import { Schema } from "./types.js" */

const DEEPEST_EXAMPLE = 2;

/**
 * The members of an object, each with one level of `$ref` followed.
 * @param {Schema} schema
 * @param {Schema} root
 */
export function members(schema, root = schema) {
  return Object.entries(schema.properties ?? {}).map(([name, member]) => {
    /** @type {Schema} */
    const resolved = { ...root.$defs?.[String(member?.$ref).replace("#/$defs/", "")], ...member };
    return { name, schema: resolved, isRequired: Array.isArray(schema.required) && schema.required.includes(name) };
  });
}

/** @param {Schema} schema */
export const typeName = (schema) => [schema.type ?? "any"].flat().join(" | ");

/**
 * A value to start typing from, with only what is required.
 * @param {Schema} schema
 * @param {Schema} root
 * @returns {unknown}
 */
export function example(schema, root = schema, depth = 0) {
  const stated = schema.default ?? schema.enum?.[0];
  if (stated !== undefined && depth > 0) return stated;
  switch ([schema.type].flat()[0]) {
    case "string":
      return "";
    case "integer":
    case "number":
      return schema.minimum ?? 1;
    case "boolean":
      return false;
    case "array":
      return [];
    default: {
      const required = depth < DEEPEST_EXAMPLE ? members(schema, root).filter((it) => it.isRequired) : [];
      return Object.fromEntries(required.map((it) => [it.name, example(it.schema, root, depth + 1)]));
    }
  }
}
