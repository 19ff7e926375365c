// Usage over all replicas: calls over time, and who and what made most of them.

/** @import { Child } from "../dom.js" */
/** @import { Page, Usage } from "./types.js" */
import { html, svg } from "../dom.js";
import { count, counted } from "../format.js";
import { live } from "../live.js";
import { here, parameter } from "../route.js";
import { card, empty, pageHeading, region, table } from "../widgets.js";
import * as api from "./api.js";
import { choiceFilter, textFilter, toolbar } from "./list.js";

const HEIGHT = 100;
const BUSIEST = 10;
const STEP_MS = { hour: 3_600_000, day: 86_400_000 };

/** @typedef {{value: string, title: string, by: "hour" | "day", steps: number}} Period */

/** @type {[Period, ...Period[]]} */
const PERIODS = [
  { value: "", title: "Last 24 hours", by: "hour", steps: 24 },
  { value: "7d", title: "Last 7 days", by: "day", steps: 7 },
  { value: "30d", title: "Last 30 days", by: "day", steps: 30 },
];

/**
 * The gateway's days are those of UTC. Hours are shown in local time.
 * @param {number} start
 * @param {Period} period
 */
function stepName(start, { by }) {
  const date = /** @type {const} */ ({ month: "short", day: "numeric" });
  if (by === "day") return new Date(start).toLocaleString("en", { ...date, timeZone: "UTC" });
  return new Date(start).toLocaleString("en", { ...date, hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
}

/**
 * @param {Period} period
 * @param {string | undefined} server
 */
async function load(period, server) {
  const step = STEP_MS[period.by];
  const first = (Math.floor(Date.now() / step) - period.steps + 1) * step;
  const by = (/** @type {string} */ by, limit = BUSIEST) => api.usage({ server, by, from: new Date(first).toISOString(), limit });
  // One more, in case this browser's clock is behind the gateway's.
  const overTime = by(period.by, period.steps + 1);
  const [{ rows }, tools, callers, servers] = await Promise.all([overTime, by("tool"), by("caller"), server ? null : by("server")]);
  const steps = Array.from({ length: period.steps }, (_, index) => {
    const start = first + index * step;
    return { calls: 0, errors: 0, ...rows.find((it) => Date.parse(it.key) === start), key: stepName(start, period) };
  });
  return { steps, tools, callers, servers };
}

/**
 * @param {Usage[]} rows
 * @param {string} title
 * @param {(row: Usage) => Child} cell
 */
const figures = (rows, title, cell) =>
  table(rows, [
    { title, cell },
    { title: "Calls", cell: (it) => count(it.calls), class: "number" },
    { title: "Errors", cell: (it) => html("span", { class: it.errors === 0 && "muted" }, count(it.errors)), class: "number" },
  ]);

/**
 * @param {Usage[]} steps
 * @param {Period} period
 * @param {HTMLElement} numbers Holds the same as a table. It outlasts a refresh, so it stays open.
 */
function timeChart(steps, period, numbers) {
  const sum = (/** @type {"calls" | "errors"} */ what) => steps.reduce((all, it) => all + it[what], 0);
  const peak = Math.max(1, ...steps.map((it) => it.calls));
  /** @type {(index: number, value: number, kind: string) => Child} */
  const bar = (index, value, kind) => {
    const height = Math.max(1, (HEIGHT * value) / peak);
    return value > 0 && svg("rect", { class: kind, x: index + 0.15, y: HEIGHT - height, width: 0.7, height });
  };
  const bars = steps.map(({ key, calls, errors }, index) => {
    const hint = svg("title", {}, `${key}: ${counted(calls, "call")}, ${counted(errors, "error")}`);
    return svg("g", {}, hint, bar(index, calls, "all"), bar(index, errors, "failed"));
  });
  const top = `peak ${counted(peak, "call")} ${period.by === "hour" ? "an hour" : "a day"}`;
  const box = { viewBox: `0 0 ${steps.length} ${HEIGHT}`, preserveAspectRatio: "none" };
  const legend = toolbar(
    html("span", { class: "legend all" }, counted(sum("calls"), "call")),
    html("span", { class: "legend failed" }, counted(sum("errors"), "error")),
  );
  numbers.lastElementChild?.replaceWith(figures(steps.filter((it) => it.calls > 0), "From", (it) => it.key));
  const plot = html(
    "div",
    { class: "plot" },
    html("div", { class: "axis" }, top),
    svg("svg", { ...box, role: "img", "aria-label": `Calls over time, ${top}` }, ...bars),
    html("div", { class: "axis" }, html("span", {}, steps[0]?.key), html("span", {}, steps.at(-1)?.key)),
  );
  return card(period.by === "hour" ? "Calls by hour" : "Calls by day (UTC)", legend, plot, numbers);
}

/**
 * @param {string} title
 * @param {Page<Usage>} page
 * @param {(row: Usage) => Child[]} name
 */
function ranking(title, { rows, next }, name) {
  const most = Math.max(1, ...rows.map((it) => it.calls));
  const share = (/** @type {Usage} */ { calls, errors }) =>
    svg(
      "svg",
      { class: "share", viewBox: `0 0 ${most} 1`, preserveAspectRatio: "none", "aria-hidden": "true" },
      svg("rect", { class: "all", width: calls, height: 1 }),
      svg("rect", { class: "failed", width: errors, height: 1 }),
    );
  const note = next && html("span", { class: "muted" }, `The busiest ${BUSIEST}`);
  return card(`By ${title.toLowerCase()}`, note, figures(rows, title, (it) => html("div", { class: "named" }, ...name(it), share(it))));
}

export async function usagePage() {
  const [period, server] = [PERIODS.find((it) => it.value === parameter("period")) ?? PERIODS[0], parameter("server")];
  const numbers = html("details", { class: "numbers" }, html("summary", { id: "numbers" }, "Show as a table"), html("div"));
  const part = await region("The usage could not be loaded", () => load(period, server), ({ steps, tools, callers, servers }) => {
    if (tools.rows.length === 0) return [html("div", { class: "card" }, empty("No calls in this time", "A call is counted within 10 s."))];
    const rankings = [
      ranking("Tool", tools, (it) => [it.key]),
      ranking("Caller", callers, (it) => [it.subject ?? it.key, it.issuer && html("code", { class: "muted" }, it.issuer)]),
      servers && ranking("Server", servers, ({ key }) => [html("a", { href: here({ server: key }), id: `usage-${key}` }, key)]),
    ];
    return [timeChart(steps, period, numbers), html("div", { class: "rankings" }, ...rankings)];
  });
  part.element.classList.add("stack");
  const periods = choiceFilter("period", "Period", PERIODS.map((it) => [it.value, it.title]));
  return [pageHeading(server ? `Usage of ${server}` : "Usage", toolbar(textFilter("server", "Server id"), periods)), live(part)];
}
