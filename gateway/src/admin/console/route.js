// Where the user is, kept in the URL's fragment. No token ever goes there.

/** @typedef {Record<string, string | number | undefined>} Parameters Empty ones are left out. */

/** @param {string} segment */
function decode(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

export function current() {
  const [path = "", query] = location.hash.replace(/^#\/?/, "").split("?");
  const parameters = new URLSearchParams(query);
  return {
    path: path.split("/").filter(Boolean).map(decode),
    parameters,
    query: parameters.get("query") ?? "",
    page: Math.max(1, Number.parseInt(parameters.get("page") ?? "", 10) || 1),
  };
}

/** @param {Parameters} parameters */
export function queryOf(parameters) {
  const stated = Object.entries(parameters).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return stated.length > 0 ? `?${new URLSearchParams(stated)}` : "";
}

/**
 * @param {string[]} path
 * @param {Parameters} parameters
 */
export const link = (path, parameters = {}) => `#/${path.map(encodeURIComponent).join("/")}${queryOf(parameters)}`;

/** @param {string} name */
export const parameter = (name) => current().parameters.get(name) || undefined;

/**
 * A link to this page with other parameters.
 * @param {Parameters} changes
 */
export function here(changes) {
  const { path, parameters } = current();
  return link(path, { ...Object.fromEntries(parameters), ...changes });
}

/** Draws the page anew, after a change that the URL does not show. */
export function redraw() {
  dispatchEvent(new Event("redraw"));
}
