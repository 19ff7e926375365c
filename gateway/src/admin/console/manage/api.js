// The management API, with the token that is meant for it.

/** @import { Block, Caller, Key, Page, Template, Tenant, Usage } from "./types.js" */
/** @import { Parameters } from "../route.js" */
import { NoAnswer, sendAs } from "../api.js";
import { queryOf } from "../route.js";
import { managementSession } from "../session.js";

const TIMEOUT_MS = 30_000;
const PAGE_SIZE = 50;
const LARGEST_PAGE = 1000;

/** The gateway changed nothing, and says why. */
export class Rejected extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @param {Record<string, string>} [headers]
 */
async function request(method, path, body, headers) {
  const options = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(TIMEOUT_MS) };
  const { response, answer } = await sendAs(managementSession, path, options);
  if (response.status === 204 || (response.ok && !answer.error)) return answer;
  const { message = `HTTP ${response.status}` } = answer.error ?? answer;
  // A proxy or the database can fail after a change is stored.
  throw response.ok || response.status >= 500 ? new NoAnswer(message) : new Rejected(response.status, message);
}

/**
 * @param {string} collection
 * @param {Parameters} parameters
 */
async function page(collection, parameters) {
  const answer = await request("GET", collection + queryOf({ limit: PAGE_SIZE, ...parameters }));
  return { rows: answer[collection], next: answer.next };
}

/** @param {string} id */
const tenantPath = (id) => `tenants/${encodeURIComponent(id)}`;

/** @returns {Promise<Template[]>} */
export async function templates() {
  const all = [];
  let cursor;
  do {
    const { rows, next } = await page("templates", { limit: LARGEST_PAGE, cursor });
    all.push(...rows);
    cursor = next;
  } while (cursor);
  return all;
}

/** @type {(wanted: Parameters) => Promise<Page<Tenant>>} */
export const tenants = (wanted) => page("tenants", wanted);

/** @type {(id: string) => Promise<Tenant>} */
export const tenant = (id) => request("GET", tenantPath(id));

/** @type {(id: string, definition: {template: string, values: object}, earlier?: Tenant) => Promise<Tenant>} */
export const putTenant = (id, definition, earlier) =>
  request("PUT", tenantPath(id), definition, earlier ? { "if-match": earlier.etag } : { "if-none-match": "*" });

/** @param {Tenant} tenant */
export const deleteTenant = ({ id, etag }) => request("DELETE", tenantPath(id), undefined, { "if-match": etag });

/** @type {(wanted: Parameters) => Promise<Page<Key>>} */
export const keys = (wanted) => page("keys", wanted);

/** @type {(wanted: object) => Promise<Key & {key: string}>} */
export const createKey = (wanted) => request("POST", "keys", wanted);

/** @param {Key} key */
export const revokeKey = ({ id }) => request("DELETE", `keys/${encodeURIComponent(id)}`);

/** @type {(wanted: Parameters) => Promise<Page<Block>>} */
export const blocks = (wanted) => page("blocks", wanted);

/** @type {(caller: Caller) => Promise<Caller>} */
export const block = (caller) => request("POST", "blocks", caller);

/** @param {Caller} caller */
export const unblock = ({ issuer, subject }) => request("DELETE", `blocks${queryOf({ issuer, subject })}`);

/** @type {(wanted: Parameters) => Promise<Page<Usage>>} */
export const usage = (wanted) => page("usage", wanted);
