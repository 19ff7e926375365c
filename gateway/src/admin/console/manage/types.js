// What the management API answers. Only the type checker reads this file.

/**
 * @typedef {object} Declaration One value of a template.
 * @property {string} name
 * @property {"text" | "url" | "number" | "boolean" | "list" | "any" | "secret"} type
 * @property {boolean} required
 * @property {unknown} default
 * @property {string[] | null} hosts
 * @property {string | null} description
 */

/** @typedef {{name: string, takes_keys: boolean, values: Declaration[]}} Template */

/**
 * @typedef {object} Tenant
 * @property {string} id
 * @property {string} url
 * @property {string} template
 * @property {Record<string, unknown>} values
 * @property {string[]} secrets
 * @property {string | null} problem
 * @property {string} etag
 * @property {string} created_at
 * @property {string} updated_at
 */

/**
 * @typedef {object} Key
 * @property {string} id
 * @property {string} server
 * @property {string} subject
 * @property {Record<string, unknown>} claims
 * @property {string | null} created_by
 * @property {string} created_at
 * @property {string | null} expires_at
 */

/** @typedef {{issuer: string, subject: string}} Caller */
/** @typedef {Caller & {created_at: string}} Block */
/** @typedef {{key: string, calls: number, errors: number, issuer?: string | null, subject?: string | null}} Usage */

/**
 * @template Row
 * @typedef {{rows: Row[], next: string | null}} Page
 */

/** @typedef {(news: string) => Promise<void>} Changed Says what was changed, and refreshes the list. */

export {};
