// The latest calls, of one server or of all.

/** @import { Call } from "./types.js" */
import * as api from "./api.js";
import { charts } from "./charts.js";
import { html } from "./dom.js";
import { duration, moment } from "./format.js";
import { live } from "./live.js";
import { current, here, link } from "./route.js";
import { badge, card, empty, pageHeading, pageLink, region, table } from "./widgets.js";

const PAGE_SIZE = 100;

/** @type {Record<string, import("./widgets.js").Tone>} Any other outcome is a refusal. */
const TONES = {
  ok: "good",
  error: "bad",
  awaiting_input: "plain",
  awaiting_approval: "plain",
  cancelled: "plain",
  declined: "plain",
};

/** @param {Call} call */
const time = ({ time }) => html("time", { datetime: time, title: time }, moment(time));

/**
 * @param {Call[]} calls
 * @param {boolean} namesServers
 */
function callTable(calls, namesServers) {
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

/**
 * Pages go by the id of a call, so new calls do not shift the older ones.
 * @param {number | undefined} before
 * @param {number | undefined} next
 */
function pager(before, next) {
  if (!before && !next) return null;
  return html(
    "nav",
    { class: "pager", "aria-label": "Pages" },
    html("span", {}, before ? "Older calls" : "The latest calls"),
    pageLink("Newest", before ? here({ before: undefined }) : null),
    pageLink("Older", next ? here({ before: next }) : null),
  );
}

/** @param {string} [server] All, if absent. */
export async function activity(server) {
  const before = Math.max(0, Number.parseInt(current().parameters.get("before") ?? "", 10)) || undefined;
  async function load() {
    const calls = await api.calls({ server, before, limit: PAGE_SIZE + 1 });
    const isGone = calls.length === 0 && Boolean(before || (server && (await api.server(server)).calls));
    return { calls: calls.slice(0, PAGE_SIZE), hasMore: calls.length > PAGE_SIZE, isGone };
  }
  const [graphs, calls] = await Promise.all([
    charts(server),
    region("The calls could not be loaded", load, ({ calls, hasMore, isGone }) => {
      const none = isGone
        ? empty("These calls are no longer kept", "Newer ones have taken their place. The audit log has them all.")
        : empty("No calls yet", "Calls to this replica appear here as they end.");
      return [calls.length > 0 ? callTable(calls, !server) : none, pager(before, hasMore ? calls.at(-1)?.id : undefined)];
    }),
  ]);
  const note = html("span", { class: "muted" }, "Newest first. Arguments and results are not kept.");
  return [graphs, card("Recent calls", note, live(calls))];
}

export async function activityPage() {
  return [pageHeading("Activity"), ...(await activity())];
}
