// One server: its heading, its tabs, and what is wrong with it.

/** @import { Server } from "./types.js" */
import * as api from "./api.js";
import { activity } from "./calls.js";
import { catalogue } from "./catalogue.js";
import { html } from "./dom.js";
import { count } from "./format.js";
import { faultNotice, healthBadge, toReview } from "./health.js";
import { live } from "./live.js";
import { link, redraw } from "./route.js";
import { status } from "./status.js";
import { badge, copyable, empty, pageHeading, region } from "./widgets.js";

/**
 * @param {Server} server
 * @param {string} open
 */
function tabs(server, open) {
  const [{ id, tools }, findings] = [server, toReview(server) ?? 0];
  /** @type {(name: string, ...label: import("./dom.js").Child[]) => HTMLElement} */
  const tab = (name, ...label) =>
    html(
      "a",
      { id: `tab-${name}`, href: link(["servers", id, name]), "aria-current": name === open && "page" },
      ...label,
    );
  return html(
    "nav",
    { class: "tabs", "aria-label": "Server" },
    tab("tools", "Tools", html("span", { class: "tally" }, count(tools))),
    tab("activity", "Activity"),
    tab("status", "Status", findings > 0 && html("span", { class: "tally warn" }, count(findings))),
  );
}

/** @param {Server} server */
function identity(server) {
  const heading = pageHeading(server.id, healthBadge(server.health), server.is_anonymous && badge("plain", "Anonymous"));
  return html(
    "div",
    { class: "identity" },
    heading,
    server.sources && server.url && copyable(server.url),
    server.instructions && html("p", { class: "prose muted instructions" }, server.instructions),
  );
}

/**
 * All of the page that the server's own description gives.
 * @param {Server} server
 * @param {string} tab
 */
function overview(server, tab) {
  const faults = server.faults.map((fault) => faultNotice(fault, server.main_file_problem));
  if (server.sources) return [identity(server), ...faults, tabs(server, tab), ...(tab === "status" ? status(server) : [])];
  const loading = faults.length === 0 && empty("This server is still loading", "Its sources have not all been tried yet.");
  return [identity(server), ...faults, loading];
}

/**
 * What the tab below the overview is drawn from. A change of it calls for drawing the page anew.
 * @param {Server} server
 * @param {string} tab
 */
const layout = ({ sources, is_anonymous }, tab) =>
  JSON.stringify(tab === "tools" ? [sources?.map((it) => it.revision), is_anonymous] : sources !== undefined);

/**
 * @param {string} id
 * @param {string} tab
 */
export async function serverPage(id, tab = "tools") {
  const first = await api.server(id);
  /** @type {Server | null} */
  let unused = first;
  async function load() {
    const server = unused ?? (await api.server(id));
    unused = null;
    if (layout(server, tab) !== layout(first, tab)) redraw();
    // These are not shown here, and change with every call.
    return { ...server, calls: null, in_flight: null };
  }
  const top = await region("This server could not be shown", load, (server) => overview(server, tab));
  top.element.classList.add("stack");
  if (!first.sources || tab === "status") return [live(top)];
  return [live(top), ...(tab === "activity" ? await activity(id) : await catalogue(first))];
}
