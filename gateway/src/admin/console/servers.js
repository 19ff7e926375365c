// The first page: every server, with those that need attention on top.

/** @import { Servers, Summary } from "./types.js" */
import * as api from "./api.js";
import { charts } from "./charts.js";
import { html, swap } from "./dom.js";
import { count, counted } from "./format.js";
import { cause, healthBadge, toneOf, toReview } from "./health.js";
import { live } from "./live.js";
import { current, here, link } from "./route.js";
import {
  badge,
  card,
  empty,
  message,
  notice,
  pageHeading,
  pageOf,
  pager,
  region,
  searchField,
  table,
} from "./widgets.js";

const PAGE_SIZE = 50;

const FILTERS = {
  attention: "Need attention",
  unhealthy: "Not healthy",
  turned_away: "Turned away",
  held_back: "Held back",
  skipped: "Skipped",
  warnings: "Warnings",
};

function chosenFilter() {
  const filter = current().parameters.get("filter") ?? "";
  return Object.hasOwn(FILTERS, filter) ? filter : undefined;
}

/** @param {Servers} list */
function filters({ counts }) {
  const chosen = chosenFilter();
  /** @type {(filter: string | undefined, ...label: import("./dom.js").Child[]) => HTMLElement} */
  const choice = (filter, ...label) => {
    const href = here({ filter, page: undefined });
    return html("a", { id: `filter-${filter ?? "all"}`, href, "aria-current": filter === chosen && "true" }, ...label);
  };
  const useful = Object.entries(FILTERS).filter(([filter]) => counts[filter] || filter === chosen);
  const choices = useful.map(([it, label]) => choice(it, label, html("span", { class: "tally" }, count(counts[it] ?? 0))));
  return useful.length > 0 && html("nav", { class: "filters", "aria-label": "Show" }, choice(undefined, "All"), ...choices);
}

/** @param {Summary} server */
function name({ id, url, tools, faults, is_turned_away }) {
  const title = is_turned_away ? html("strong", {}, id) : html("a", { href: link(["servers", id]), id: `server-${id}` }, id);
  // The main file's refusal is told once, above the list.
  const own = faults.filter((fault) => fault.kind !== "main_file_refused");
  return html(
    "div",
    { class: "named" },
    title,
    tools !== null && html("code", { class: "muted wide" }, url),
    ...own.map((fault) => html("div", { class: `problem ${toneOf(fault)}` }, message(cause(fault)))),
  );
}

/**
 * @param {Summary} server
 * @param {number | null} value
 * @param {string} what
 */
function finding({ id }, value, what) {
  if (!value) return html("span", { class: "muted" }, count(value));
  const attributes = { href: link(["servers", id, "status"]), "aria-label": `${count(value)} ${what} on ${id}` };
  return html("a", attributes, badge("warn", count(value)));
}

/** @param {Servers} list */
function serverTable({ servers, total, needing_attention }) {
  if (total + needing_attention === 0) return empty("No servers yet", "Add one under “servers” in the configuration.");
  if (servers.length === 0) return empty("No server matches", "The search looks for a part of a server's id.");
  return table(servers, [
    { title: "Server", cell: name },
    { title: "Health", cell: (it) => (it.is_turned_away ? badge("bad", "Turned away") : healthBadge(it.health)) },
    { title: "Tools", cell: (it) => count(it.tools), class: "number wide" },
    { title: "Skipped", cell: (it) => finding(it, it.skipped, "skipped"), class: "number wide" },
    { title: "Held back", cell: (it) => finding(it, it.held_back, "held back"), class: "number wide" },
    { title: "Warnings", cell: (it) => finding(it, it.warning_count, it.warning_count === 1 ? "warning" : "warnings"), class: "number wide" },
    { title: "Review", cell: (it) => finding(it, toReview(it), "to review"), class: "number narrow" },
    { title: "Calls", cell: (it) => count(it.calls), class: "number wide" },
  ]);
}

export async function serversPage() {
  const [totals, trouble] = [html("div", { class: "totals" }), html("div", { class: "region" })];
  const draw = (/** @type {Servers} */ list) => {
    const attention = list.needing_attention;
    swap(
      totals,
      attention > 0 && badge("warn", `${count(attention)} ${attention === 1 ? "needs" : "need"} attention`),
      html("span", { class: "muted" }, `${counted(list.total, "server")} · version ${list.version}`),
    );
    const title = list.is_main_file_refused
      ? "The last change of the main file was refused. The earlier configuration is served."
      : "A file that the configuration needs is missing";
    swap(trouble, list.problem && notice("warn", title, message(list.problem)));
    return [filters(list), serverTable(list), pager(pageOf(PAGE_SIZE), list.matching)];
  };
  const load = () => api.servers({ ...pageOf(PAGE_SIZE), filter: chosenFilter() });
  const [graphs, list] = await Promise.all([
    charts(),
    region("The servers could not be loaded", load, draw),
  ]);
  return [
    pageHeading("Servers", totals),
    trouble,
    graphs,
    card("All servers", searchField("Filter servers", list.refresh), live(list)),
  ];
}
