// The gateway's JSON API, and the console's own token, which lives in this module only.

/** @import { Call, Caller, Definition, Explanation, History, Server, Servers, Tools } from "./types.js" */

let consoleToken = "";

export const isSignedIn = () => consoleToken !== "";

/** @param {string} token Empty to sign out. */
export function setConsoleToken(token) {
  consoleToken = token;
}

/** The gateway wants a token for the console, or a better one. */
export class SignInNeeded extends Error {}

/**
 * @param {string} path
 * @param {string} [body] Makes it a POST.
 * @param {Record<string, string>} [extraHeaders]
 */
export async function send(path, body, extraHeaders) {
  const headers = new Headers({ accept: "application/json", ...extraHeaders });
  if (body) headers.set("content-type", "application/json");
  if (consoleToken) headers.set("authorization", `Bearer ${consoleToken}`);
  const response = await fetch(`api/${path}`, { method: body ? "POST" : "GET", headers, body }).catch(() => {
    throw new Error("The gateway does not answer.");
  });
  // A proxy on the way may answer with something else.
  const answer = await response.json().catch(() => ({ error: { message: `HTTP ${response.status}, without JSON` } }));
  if (response.headers.get("www-authenticate")?.includes('realm="toolgate console"')) {
    throw new SignInNeeded(answer.error.message);
  }
  return { response, answer };
}

/**
 * @param {string} path
 * @param {string} [body]
 */
async function ask(path, body) {
  const { response, answer } = await send(path, body);
  if (!response.ok || answer.error) throw new Error(answer.error?.message ?? `HTTP ${response.status}`);
  return answer;
}

/**
 * JSON of `members`, with `arguments` exactly as they were typed, so that large numbers are not rounded.
 * @param {object} members At least one.
 * @param {string} typed A JSON object.
 */
export const withArguments = (members, typed) => `${JSON.stringify(members).slice(0, -1)},"arguments":${typed}}`;

/** @param {string} id */
export const serverPath = (id) => `servers/${encodeURIComponent(id)}`;

/** @param {string} [id] */
const ofServer = (id) => (id ? `?server=${encodeURIComponent(id)}` : "");

/** The cheapest question that there is. */
export const checkAccess = () => ask("calls?limit=0");

/** @typedef {{query: string, offset: number, limit: number}} Page */

/** @type {(page: Page) => Promise<Servers>} */
export const servers = (page) => ask("servers", JSON.stringify(page));

/** @type {(id: string) => Promise<Server>} */
export const server = (id) => ask(serverPath(id));

/** @type {(id: string, caller: Caller, page: Page) => Promise<Tools>} */
export const tools = (id, caller, page) => ask(`${serverPath(id)}/tools`, JSON.stringify({ ...caller, ...page }));

/** @type {(id: string, caller: Caller, tool: string) => Promise<Definition>} */
export const tool = (id, caller, tool) => ask(`${serverPath(id)}/tool`, JSON.stringify({ ...caller, tool }));

/** @type {(id: string, caller: Caller, tool: string, typed: string) => Promise<Explanation>} */
export const explain = (id, caller, tool, typed) =>
  ask(`${serverPath(id)}/explain`, withArguments({ ...caller, tool }, typed));

/** @type {(id?: string) => Promise<Call[]>} */
export const calls = (id) => ask(`calls${ofServer(id)}`);

/** @type {(id?: string) => Promise<History>} */
export const history = (id) => ask(`history${ofServer(id)}`);
