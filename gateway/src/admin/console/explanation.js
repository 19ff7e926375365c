// How a call would be decided.

/** @import { Explanation } from "./types.js" */
import { html } from "./dom.js";
import { codeBlock } from "./format.js";
import { badge, message, notice } from "./widgets.js";

/** @type {Record<Explanation["decision"], [import("./widgets.js").Tone, string]>} */
const DECISIONS = {
  allow: ["good", "Allowed"],
  confirm: ["warn", "Allowed after confirmation"],
  approve: ["warn", "Allowed after a second person's approval"],
  deny: ["bad", "Denied"],
  invalid: ["bad", "Invalid arguments"],
  unknown: ["bad", "Unknown tool"],
};

/** Claims have no signature. */
const CHECKS_OF_TOKENS_ONLY = ["keys", "signature"];

const STALE = "This server runs on its last good configuration. These are the lines of that, and the file may differ.";

/**
 * @param {Explanation} explanation
 * @param {boolean} isByClaims
 */
export function explained({ decision, reason, token_checks, rules, is_stale, filled, request }, isByClaims) {
  const made = token_checks.filter(({ name }) => !(isByClaims && CHECKS_OF_TOKENS_ONLY.includes(name)));
  const checks = made.map(({ name, fault }) => (fault ? badge("bad", `${name} failed`) : badge("good", name)));
  const fills = filled.map(({ argument, value, claim }) =>
    html("code", {}, `${argument} = ${JSON.stringify(value)} (${claim ? `claim ${claim}` : "fixed"})`),
  );
  const places = rules.map((rule) => html("code", {}, rule));
  if (is_stale && places.length > 0) places.push(html("p", { class: "caveat" }, STALE));
  const fact = (/** @type {string} */ title, /** @type {HTMLElement[]} */ parts) =>
    parts.length > 0 ? [html("dt", { class: "muted" }, title), html("dd", {}, ...parts)] : [];
  const facts = [
    ...fact("Token checks", checks),
    ...fact("Rules", places),
    ...fact("Set by the gateway", fills),
    ...fact("Request, not sent", request ? [codeBlock(request.trimEnd())] : []),
  ];
  return [
    notice(...DECISIONS[decision], ...reason.split("\n").map(message)),
    facts.length > 0 && html("dl", { class: "facts" }, ...facts),
  ];
}
