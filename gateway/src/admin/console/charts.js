// Rate, errors and latency over the last minutes.

/** @import { History, Point } from "./types.js" */
import * as api from "./api.js";
import { html, svg } from "./dom.js";
import { ago, duration, rounded } from "./format.js";
import { live } from "./live.js";
import { region } from "./widgets.js";

const HEIGHT = 100;

/**
 * @typedef {object} Measure
 * @property {string} title
 * @property {string} kind
 * @property {(point: Point, seconds: number) => number | null} of
 * @property {(value: number) => string} show
 */

/** @type {Measure[]} */
const MEASURES = [
  { title: "Call rate", kind: "rate", of: (it, seconds) => it.calls / seconds, show: (it) => `${rounded(it)}/s` },
  {
    title: "Failed or refused",
    kind: "errors",
    of: (it) => (it.calls > 0 ? (100 * it.failures) / it.calls : null),
    show: (it) => `${rounded(it)}%`,
  },
  { title: "Mean latency", kind: "latency", of: (it) => it.mean_ms, show: duration },
];

/**
 * @param {Point[]} points
 * @returns {Point}
 */
function merged(points) {
  const sum = (/** @type {(point: Point) => number} */ part) => points.reduce((all, it) => all + part(it), 0);
  const calls = sum((it) => it.calls);
  const mean = calls > 0 ? sum((it) => it.calls * (it.mean_ms ?? 0)) / calls : null;
  return { calls, failures: sum((it) => it.failures), mean_ms: mean };
}

/**
 * @param {Measure} measure
 * @param {History} history
 */
function chart({ title, kind, of, show }, { points, steps, step_seconds: step }) {
  const values = points.map((point) => of(point, step) ?? 0);
  const peak = Math.max(0, ...values);
  const overall = points.length > 0 ? of(merged(points), step * points.length) : null;
  const bars = values.map((value, index) => {
    const [height, age] = [Math.max(3, (HEIGHT * value) / peak), values.length - index];
    const hint = svg("title", {}, `${show(value)}, ${ago(age * step)}`);
    return value > 0 && svg("rect", { x: steps - age + 0.15, y: HEIGHT - height, width: 0.7, height }, hint);
  });
  const [span, top] = [`${(steps * step) / 60} min`, peak > 0 ? `peak ${show(peak)}` : ""];
  const label = `${title} in the last ${span}: ${top || "none"}`;
  return html(
    "figure",
    { class: `card chart ${kind}` },
    html("figcaption", {}, html("span", {}, title), html("strong", {}, overall === null ? "–" : show(overall))),
    svg(
      "svg",
      { viewBox: `0 0 ${steps} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": label },
      ...bars,
    ),
    html("div", { class: "axis", "aria-hidden": "true" }, html("span", {}, `last ${span}`), html("span", {}, top)),
  );
}

/** @param {string} [server] All, if absent. */
export async function charts(server) {
  const draw = (/** @type {History} */ history) => [
    html("div", { class: "charts" }, ...MEASURES.map((measure) => chart(measure, history))),
  ];
  return live(await region("The charts could not be loaded", () => api.history(server), draw));
}
