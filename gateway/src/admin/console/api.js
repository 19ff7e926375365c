// The gateway's JSON API.

/** @import { Call, Caller, Definition, Explanation, History, Server, Servers, Tools } from "./types.js" */
/** @import { Login } from "./oauth.js" */
/** @import { Session } from "./session.js" */
import { parseExact } from "./json.js";
import { consoleSession } from "./session.js";

/** A request that hangs is given up, so that the next one can be tried. */
const ACCESS_TIMEOUT_MS = 10_000;
const READ_TIMEOUT_MS = 60_000;

/** The gateway wants a token for `session`, or a better one. */
export class SignInNeeded extends Error {
  /**
   * @param {Session} session
   * @param {number} status
   * @param {string} message
   */
  constructor(session, status, message) {
    super(message);
    this.session = session;
    this.status = status;
  }
}

/** The request may or may not have arrived. */
export class NoAnswer extends Error {}

/**
 * @param {string} url
 * @param {RequestInit} [options]
 */
async function fetchJson(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new NoAnswer("The gateway does not answer.");
  });
  // A proxy on the way may answer with something else.
  const withoutJson = () => ({ error: { message: `HTTP ${response.status}, without JSON` } });
  const answer = await response.text().then(parseExact).catch(withoutJson);
  return { response, answer };
}

/**
 * @param {Session} session
 * @param {string} path
 * @param {{method: string, body?: string, headers?: Record<string, string>, signal?: AbortSignal}} request
 */
export async function sendAs(session, path, request) {
  const attempt = () => {
    const [headers, { tokens }] = [new Headers({ accept: "application/json", ...request.headers }), session];
    if (request.body) headers.set("content-type", "application/json");
    if (tokens) headers.set("authorization", `Bearer ${tokens.accessToken}`);
    return fetchJson(`api/${path}`, { ...request, headers });
  };
  const sent = session.tokens;
  let reply = await attempt();
  const isRefused = () => reply.response.headers.get("www-authenticate")?.includes(`realm="${session.realm}"`);
  // The token is checked before anything is done, so even a call or a change is safe to send again.
  if (reply.response.status === 401 && isRefused() && sent && (await session.renew(sent))) reply = await attempt();
  if (isRefused()) throw new SignInNeeded(session, reply.response.status, (reply.answer.error ?? reply.answer).message);
  return reply;
}

/**
 * @param {string} path
 * @param {string} [body] Makes it a POST.
 * @param {Record<string, string>} [headers]
 * @param {AbortSignal} [signal]
 */
export const send = (path, body, headers, signal) =>
  sendAs(consoleSession, path, { method: body ? "POST" : "GET", body, headers, signal });

/**
 * A `login` is null where a token has to be pasted, and `management` where that API is off.
 * @returns {Promise<{login: Login | null, management: {login: Login | null} | null}>}
 */
export async function waysToSignIn() {
  const { answer } = await fetchJson("sign-in.json", { signal: AbortSignal.timeout(ACCESS_TIMEOUT_MS) });
  if (answer.error) throw new Error(answer.error.message);
  return answer;
}

/**
 * @param {string} path
 * @param {string} [body]
 */
async function ask(path, body, timeoutMs = READ_TIMEOUT_MS) {
  const { response, answer } = await send(path, body, {}, AbortSignal.timeout(timeoutMs));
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
export const checkAccess = () => ask("calls?limit=0", undefined, ACCESS_TIMEOUT_MS);

/** @typedef {{query: string, offset: number, limit: number}} Page */

/** @type {(page: Page & {filter?: string}) => Promise<Servers>} */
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

/** @type {(wanted: {server?: string, before?: number, limit: number}) => Promise<Call[]>} */
export const calls = (wanted) => ask("calls", JSON.stringify(wanted));

/** @type {(id?: string) => Promise<History>} */
export const history = (id) => ask(`history${ofServer(id)}`);
