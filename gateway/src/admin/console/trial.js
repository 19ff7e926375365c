// The form that has a call explained, or makes it.

/** @import { Child } from "./dom.js" */
/** @import { CallResult, Definition, Explanation, Server } from "./types.js" */
import * as api from "./api.js";
import { callerOf } from "./caller.js";
import { html, swap } from "./dom.js";
import { codeBlock, duration, isJsonObject } from "./format.js";
import { callTool } from "./mcp.js";
import { guardedButtons } from "./presses.js";
import { example, members } from "./schema.js";
import { badge, button, failure, message, notice, prose } from "./widgets.js";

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

/** @type {Map<string, string>} What was typed for each tool, so that it outlasts a change of caller. */
const drafts = new Map();

export const forgetDrafts = () => drafts.clear();

/**
 * @param {Explanation} explanation
 * @param {boolean} isByClaims
 */
function explained({ decision, reason, token_checks, rules, filled, request }, isByClaims) {
  const made = token_checks.filter(({ name }) => !(isByClaims && CHECKS_OF_TOKENS_ONLY.includes(name)));
  const checks = made.map(({ name, fault }) => (fault ? badge("bad", `${name} failed`) : badge("good", name)));
  const fills = filled.map(({ argument, value, claim }) =>
    html("code", {}, `${argument} = ${JSON.stringify(value)} (${claim ? `claim ${claim}` : "fixed"})`),
  );
  const fact = (/** @type {string} */ title, /** @type {HTMLElement[]} */ parts) =>
    parts.length > 0 ? [html("dt", { class: "muted" }, title), html("dd", {}, ...parts)] : [];
  const facts = [
    ...fact("Token checks", checks),
    ...fact(
      "Rules",
      rules.map((rule) => html("code", {}, rule)),
    ),
    ...fact("Set by the gateway", fills),
    ...fact("Request, not sent", request ? [codeBlock(request.trimEnd())] : []),
  ];
  return [
    notice(...DECISIONS[decision], message(reason)),
    facts.length > 0 && html("dl", { class: "facts" }, ...facts),
  ];
}

/**
 * A question with one yes-or-no field can be answered here, which covers the gateway's confirmations.
 * @param {CallResult} result
 * @param {(inputResponses: object) => void} reply
 * @param {ReturnType<typeof guardedButtons>["guardedButton"]} guardedButton
 */
function question({ inputRequests = {} }, reply, guardedButton) {
  const [first, ...others] = Object.entries(inputRequests);
  const [field, ...otherFields] = members(first?.[1].params?.requestedSchema ?? {});
  if (!first || field?.schema.type !== "boolean" || others.length + otherFields.length > 0) {
    const advice = prose("The console answers only confirmations. Use an MCP client for this call.");
    return [notice("warn", "The tool asks for more input", advice), codeBlock(JSON.stringify(inputRequests))];
  }
  const [key, { params }] = first;
  const accept = () => reply({ [key]: { action: "accept", content: { [field.name]: true } } });
  const choices = [
    guardedButton("Confirm and run", accept, { class: "primary" }),
    guardedButton("Decline", () => reply({ [key]: { action: "decline" } })),
  ];
  return [
    notice(
      "warn",
      "Confirmation needed",
      codeBlock(params?.message ?? ""),
      html("div", { class: "actions" }, ...choices),
    ),
  ];
}

/**
 * @param {Response} response
 * @param {string} why
 */
function refused({ status, headers }, why) {
  const [scopes, wait] = [headers.get("www-authenticate")?.match(/ scope="(.*?)"/)?.[1], headers.get("retry-after")];
  const advice = status === 403 && scopes ? `Scopes needed: ${scopes}` : wait && `Try again in ${wait} s.`;
  return [
    notice("bad", status === 200 ? "Refused" : `Refused with HTTP ${status}`, message(why), advice && prose(advice)),
  ];
}

/**
 * @param {CallResult} result
 * @param {number} ms
 */
function finished({ isError, content = [], structuredContent }, ms) {
  const blocks = content.map(({ type, text, mimeType, resource }) => {
    const kind = resource ? `${resource.uri}: ${resource.mimeType ?? type}` : (mimeType ?? type);
    return codeBlock(text ?? resource?.text ?? `(${kind} content is not shown)`);
  });
  // An MCP server need not repeat its structured content as text.
  if (structuredContent !== undefined && !content.some((block) => block.text)) {
    blocks.unshift(codeBlock(JSON.stringify(structuredContent)));
  }
  return [notice(isError ? "bad" : "good", `${isError ? "Failed" : "Succeeded"} in ${duration(ms)}`), ...blocks];
}

/**
 * @param {Server} server
 * @param {Definition} tool
 */
export function trial(server, tool) {
  const [caller, draftKey] = [callerOf(server.id), `${server.id}/${tool.name}`];
  const field = html("textarea", {
    id: "arguments",
    rows: 6,
    spellcheck: "false",
    autocomplete: "off",
    autocapitalize: "off",
  });
  field.value = drafts.get(draftKey) ?? JSON.stringify(example(tool.inputSchema), null, 2);
  field.addEventListener("input", () => drafts.set(draftKey, field.value));
  const outcome = html("div", { class: "outcome", role: "status", "aria-label": "Outcome", tabindex: -1 });
  const section = html("section", {});
  const { guardedButton, rest } = guardedButtons(section, outcome);

  /** Does one thing at a time. */
  async function show(/** @type {() => Promise<Child[]>} */ work) {
    if (outcome.ariaBusy) return;
    outcome.ariaBusy = "true";
    swap(outcome, html("p", { class: "muted" }, "Waiting for the gateway…"));
    swap(outcome, ...(await work().catch((error) => [failure("That did not work", error)])));
    outcome.ariaBusy = null;
    // However late a confirmation comes, it may appear under a pointer that is clicking.
    if (outcome.querySelector("button")) rest();
    outcome.scrollIntoView({ block: "nearest" });
  }

  /** @type {(typed: string, answers?: object) => Promise<Child[]>} */
  async function call(typed, answers) {
    const start = performance.now();
    const { response, answer } = await callTool({ server: server.id, token: caller.token, tool, typed }, answers);
    const { result, error } = answer;
    if (!result) return refused(response, error?.message ?? "There is no result.");
    if (result.resultType !== "input_required") return finished(result, performance.now() - start);
    const reply = (/** @type {object} */ inputResponses) =>
      show(() => call(typed, { inputResponses, requestState: result.requestState }));
    return question(result, reply, guardedButton);
  }

  /** @type {(typed: string) => Promise<Child[]>} */
  const explain = async (typed) => explained(await api.explain(server.id, caller, tool.name, typed), !caller.token);

  function start(/** @type {(typed: string) => Promise<Child[]>} */ work) {
    const typed = field.value.trim() || "{}";
    return show(async () =>
      isJsonObject(typed) ? work(typed) : [notice("bad", "The arguments must be a JSON object")],
    );
  }

  const canCall = Boolean(server.is_anonymous || caller.token);
  const canExplain = canCall || Boolean(caller.claims);
  const hint = canCall
    ? "Explain sends nothing. Call is real."
    : `Give a token under “View as” ${canExplain ? "to make a call" : "first. Claims are enough to explain"}.`;
  const actions = [
    button("Explain", () => start(explain), { disabled: !canExplain }),
    guardedButton("Call", () => start(call), { class: "primary", disabled: !canCall }),
  ];
  section.append(
    html("h3", {}, html("label", { for: "arguments" }, "Try it with these arguments")),
    field,
    html("div", { class: "actions" }, ...actions, html("span", { class: "muted" }, hint)),
    outcome,
  );
  return section;
}
