// What the JSON API answers. Only the type checker reads this file.

/** @typedef {"ok" | "loading" | "stale" | "degraded" | "down"} Health */
/** @typedef {{kind: string, health: Health, message: string}} Fault */

/**
 * @typedef {object} Summary
 * @property {string} id
 * @property {string | null} url
 * @property {boolean} is_turned_away
 * @property {Health} health
 * @property {Fault[]} faults
 * @property {number | null} warning_count
 * @property {number | null} tools
 * @property {number | null} skipped
 * @property {number | null} held_back
 * @property {number | null} calls
 */

/**
 * @typedef {object} Servers
 * @property {string} version
 * @property {string | null} problem
 * @property {number} total
 * @property {boolean} is_main_file_refused
 * @property {number} needing_attention
 * @property {Record<string, number>} counts
 * @property {number} matching
 * @property {Summary[]} servers
 */

/**
 * @typedef {object} Details What only a server that is loaded has.
 * @property {boolean} is_anonymous
 * @property {string | null} instructions
 * @property {{name: string, kind: string, prefix: string, tools: number, revision: string}[]} sources
 * @property {string[]} skipped_operations
 * @property {string[]} held_back_tools
 * @property {string[]} warnings
 */

/** @typedef {Summary & Partial<Details> & {main_file_problem: string | null, config_file: string | null}} Server */

/**
 * @typedef {object} ToolPage
 * @property {number} total
 * @property {number} matching
 * @property {{
 *   name: string, summary: string, endpoint: string | null, is_read_only: boolean, is_pinned: boolean,
 * }[]} tools
 */

/**
 * @typedef {ToolPage & {
 *   caller: {issuer: string, subject: string, scopes: string[]} | null,
 *   hidden: ToolPage, held_back: number, search_tools: string[] | null,
 * }} Tools
 */

/** @typedef {import("./schema.js").Schema} Schema */

/**
 * @typedef {object} Definition
 * @property {string} name
 * @property {string} [description]
 * @property {Schema} inputSchema
 * @property {{readOnlyHint?: boolean, destructiveHint?: boolean}} [annotations]
 */

/**
 * @typedef {object} Explanation
 * @property {{name: string, fault: string | null}[]} token_checks
 * @property {"allow" | "confirm" | "approve" | "deny" | "invalid" | "unknown"} decision
 * @property {string} reason
 * @property {string[]} rules
 * @property {boolean} is_stale
 * @property {{argument: string, value: unknown, claim: string | null}[]} filled
 * @property {string | null} request
 */

/** @typedef {{text?: string, mimeType?: string}} Part */

/**
 * @typedef {object} CallResult
 * @property {string} [resultType]
 * @property {boolean} [isError]
 * @property {(Part & {type: string, resource?: Part & {uri: string}})[]} [content]
 * @property {unknown} [structuredContent]
 * @property {Record<string, {params?: {message?: string, requestedSchema?: Schema}}>} [inputRequests]
 * @property {string} [requestState]
 */

/**
 * @typedef {object} Call
 * @property {number} id
 * @property {string} time
 * @property {string} server
 * @property {string | null} tool
 * @property {string | null} subject
 * @property {string} outcome
 * @property {string | null} rule
 * @property {number | null} status
 * @property {number} duration_ms
 */

/** @typedef {{calls: number, failures: number, mean_ms: number | null}} Point */
/** @typedef {{step_seconds: number, steps: number, points: Point[]}} History */

/** @typedef {{token?: string, claims?: unknown}} Caller Empty where none is given. */

export {};
