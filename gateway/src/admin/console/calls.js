// The latest calls, of one server or of all.

/** @import { Call } from "./types.js" */
import * as api from "./api.js";
import { charts } from "./charts.js";
import { html } from "./dom.js";
import { duration } from "./format.js";
import { link } from "./route.js";
import { badge, card, empty, live, pageHeading, region, table } from "./widgets.js";

/** @type {Record<string, import("./widgets.js").Tone>} Any other outcome is a refusal. */
const TONES = { ok: "good", error: "bad", awaiting_input: "plain", cancelled: "plain", declined: "plain" };

/** @param {Call} call */
const time = ({ time }) =>
  html("time", { datetime: time, title: time }, new Date(time).toLocaleTimeString([], { hourCycle: "h23" }));

/**
 * @param {Call[]} calls
 * @param {boolean} namesServers
 */
function callTable(calls, namesServers) {
  if (calls.length === 0) return empty("No calls yet", "Calls to this replica appear here as they end.");
  const server = (/** @type {Call} */ it) => html("a", { href: link(["servers", it.server, "activity"]) }, it.server);
  const list = table(calls, [
    { title: "Time", cell: time, class: "time muted" },
    ...(namesServers ? [{ title: "Server", cell: server, class: "server" }] : []),
    { title: "Tool", cell: (it) => html("code", {}, it.tool ?? "–"), class: "tool" },
    {
      title: "Outcome",
      cell: (it) => badge(TONES[it.outcome] ?? "warn", it.outcome.replace("_", " ")),
      class: "verdict",
    },
    { title: "Caller", cell: (it) => it.subject ?? "–", class: "caller" },
    { title: "Rule", cell: (it) => html("code", {}, it.rule ?? "–"), class: "muted wide" },
    { title: "Upstream", cell: (it) => String(it.status ?? "–"), class: "number wide" },
    { title: "Took", cell: (it) => duration(it.duration_ms), class: "number" },
  ]);
  return html("div", { class: "calls" }, list);
}

/** @param {string} [server] All, if absent. */
export async function activity(server) {
  const [graphs, calls] = await Promise.all([
    charts(server),
    region(
      "The calls could not be loaded",
      () => api.calls(server),
      (calls) => [callTable(calls, !server)],
    ),
  ]);
  const note = html("span", { class: "muted" }, "Newest first. Arguments and results are not kept.");
  return [graphs, card("Recent calls", note, live(calls))];
}

export async function activityPage() {
  return [pageHeading("Activity"), ...(await activity())];
}
