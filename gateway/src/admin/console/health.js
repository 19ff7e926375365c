// A server's health and its faults, in the words and colours of every page.

/** @import { Fault, Health, Summary } from "./types.js" */
import { badge, message, notice } from "./widgets.js";

/** @type {Record<Health, [import("./widgets.js").Tone, string]>} */
const HEALTH = {
  ok: ["good", "Healthy"],
  loading: ["plain", "Loading"],
  stale: ["warn", "Stale"],
  degraded: ["warn", "Degraded"],
  down: ["bad", "Down"],
};

/** @type {Record<string, string>} */
const TITLES = {
  not_loaded: "This server could not be loaded",
  change_refused: "The last change was refused. The last good state is served.",
  outage: "A spec or an upstream cannot be reached",
  main_file_refused: "The last change of the main file was refused. The last good state is served.",
  no_keys: "No caller gets in",
  issuer_without_keys: "An issuer has no keys",
  issuer_failing: "An issuer is failing",
  database_down: "The database is down",
  circuit_open: "An upstream keeps failing",
  no_tools: "There is nothing to call",
  all_held_back: "All tools are held back",
};

/** @param {Health} health */
export const healthBadge = (health) => badge(...HEALTH[health]);

/**
 * How many lines the server's Status has.
 * @param {Summary} server
 */
export const toReview = ({ held_back, skipped, warning_count }) =>
  held_back === null ? null : held_back + (skipped ?? 0) + (warning_count ?? 0);

/** @param {Fault} fault */
export const toneOf = (fault) => HEALTH[fault.health][0];

/**
 * The gateway's own words as a sentence. An error that begins with a file or a key stays as it is.
 * @param {Fault} fault
 */
function sentence({ kind, message: text }) {
  if (["not_loaded", "change_refused", "outage"].includes(kind)) return text;
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
}

/**
 * Without the file, line and key, which would push the cause out of a row.
 * @param {Fault} fault
 */
export const cause = (fault) => sentence(fault).replace(/^[^:]+\.(?:ya?ml|json)(?::\d+)?: (?:servers\.\S+: )?/, "");

/**
 * @param {Fault} fault
 * @param {string | null} mainFileProblem
 */
export function faultNotice(fault, mainFileProblem) {
  const text = (fault.kind === "main_file_refused" && mainFileProblem) || sentence(fault);
  return notice(toneOf(fault), TITLES[fault.kind] ?? "Something is wrong", message(text));
}
