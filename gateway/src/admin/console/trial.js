// The form that has a call explained, or makes it.

/** @import { Child } from "./dom.js" */
/** @import { CallResult, Definition, Server } from "./types.js" */
import * as api from "./api.js";
import { callerOf } from "./caller.js";
import { html, swap } from "./dom.js";
import { startingArguments } from "./example.js";
import { explained } from "./explanation.js";
import { codeBlock, isJsonObject } from "./format.js";
import { callTool } from "./mcp.js";
import { finished, lost, protocolError } from "./outcome.js";
import { guardedButtons } from "./presses.js";
import { members } from "./schema.js";
import { button, failure, notice, prose } from "./widgets.js";

/** @type {Map<string, string>} What was typed for each tool, so that it outlasts a change of caller. */
const drafts = new Map();

export const forgetDrafts = () => drafts.clear();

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
  field.value = drafts.get(draftKey) ?? JSON.stringify(startingArguments(tool.inputSchema), null, 2);
  const outcome = html("div", { class: "outcome", role: "status", "aria-label": "Outcome", tabindex: -1 });
  const section = html("section", {});
  const { guardedButton, rest } = guardedButtons(section, outcome);

  field.addEventListener("input", () => {
    drafts.set(draftKey, field.value);
    // An explanation or a question is about the arguments as they were.
    swap(outcome);
  });

  /** Does one thing at a time, during which the arguments cannot change. */
  async function show(/** @type {() => Promise<Child[]>} */ work) {
    if (outcome.ariaBusy) return;
    outcome.ariaBusy = "true";
    field.readOnly = true;
    swap(outcome, html("p", { class: "muted" }, "Waiting for the gateway…"));
    swap(outcome, ...(await work().catch((error) => [failure("That did not work", error)])));
    outcome.ariaBusy = null;
    field.readOnly = false;
    // However late a confirmation comes, it may appear under a pointer that is clicking.
    if (outcome.querySelector("button")) rest();
    outcome.scrollIntoView({ block: "nearest" });
  }

  /** @type {(typed: string, answers?: object) => Promise<Child[]>} */
  async function call(typed, answers) {
    const start = performance.now();
    const isReadOnly = tool.annotations?.readOnlyHint === true;
    let response, answer;
    try {
      ({ response, answer } = await callTool({ server: server.id, token: caller.token, tool, typed }, answers));
    } catch (error) {
      if (error instanceof api.SignInNeeded || !(error instanceof Error)) throw error;
      return lost(isReadOnly, error.message);
    }
    const { result, error } = answer;
    // The gateway's errors have a code, and a proxy's do not.
    if (error?.code !== undefined) return protocolError(response, error.message);
    if (!result) return lost(isReadOnly, error?.message ?? "The reply has no result.");
    if (result.resultType !== "input_required") return finished(result, performance.now() - start, server);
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
