// The first page: every server, with those that need attention on top.

/** @import { Servers, Summary } from "./types.js" */
import * as api from "./api.js";
import { charts } from "./charts.js";
import { html, swap } from "./dom.js";
import { count, counted } from "./format.js";
import { link } from "./route.js";
import {
  badge,
  card,
  empty,
  live,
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

/** @type {Record<Summary["health"], [import("./widgets.js").Tone, string]>} */
const HEALTH = {
  ok: ["good", "Healthy"],
  stale: ["warn", "Stale"],
  loading: ["plain", "Loading"],
  down: ["bad", "Down"],
};

/** @param {Summary} server */
export const health = (server) => badge(...HEALTH[server.health]);

/** @param {Summary} server */
function name({ id, url, problem }) {
  return html(
    "div",
    { class: "named" },
    html("a", { href: link(["servers", id]), id: `server-${id}` }, id),
    html("code", { class: "muted" }, url),
    problem && html("span", { class: "problem" }, problem),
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
function serverTable({ servers, total }) {
  if (total === 0) return empty("No servers yet", "Add one under “servers” in the configuration.");
  if (servers.length === 0) return empty("No server matches", "The filter looks for a part of a server's id.");
  return table(servers, [
    { title: "Server", cell: name },
    { title: "Health", cell: health },
    { title: "Tools", cell: (it) => count(it.tools), class: "number wide" },
    { title: "Skipped", cell: (it) => finding(it, it.skipped, "skipped"), class: "number wide" },
    { title: "Held back", cell: (it) => finding(it, it.held_back, "held back"), class: "number" },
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
    swap(
      trouble,
      list.problem &&
        notice("warn", "The last change was refused. The earlier configuration is served.", message(list.problem)),
    );
    return [serverTable(list), pager(pageOf(PAGE_SIZE), list.matching)];
  };
  const [graphs, list] = await Promise.all([
    charts(),
    region("The servers could not be loaded", () => api.servers(pageOf(PAGE_SIZE)), draw),
  ]);
  return [
    pageHeading("Servers", totals),
    trouble,
    graphs,
    card("All servers", searchField("Filter servers", list.refresh), live(list)),
  ];
}
