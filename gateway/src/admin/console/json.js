// JSON whose integers stay exact. Above 2^53 they are kept as their digits, which `JSON.stringify` writes unchanged.

/** @typedef {{rawJSON: string}} Digits */

/** The type checker does not know this function yet, and an older browser may lack it. */
const { rawJSON } = /** @type {{rawJSON?: (text: string) => Digits}} */ (JSON);

/**
 * @param {string} _key
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
function keepDigits(_key, value, context) {
  const isRounded = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return isRounded && rawJSON && context?.source ? rawJSON(context.source) : value;
}

/** @param {string} text */
export const parseExact = (text) => JSON.parse(text, /\d{16}/.test(text) ? keepDigits : undefined);

/** @type {(value: unknown) => value is Digits} */
export const isDigits = (value) => typeof value === "object" && value !== null && !Object.getPrototypeOf(value);
