// A server's tools: a searchable list beside the one that is open.

/** @import { Server, Tools } from "./types.js" */
import * as api from "./api.js";
import { callerBar, callerOf } from "./caller.js";
import { html } from "./dom.js";
import { count, counted } from "./format.js";
import { current, here } from "./route.js";
import { toolPane } from "./tool.js";
import { empty, pageOf, pager, region, searchField } from "./widgets.js";

const PAGE_SIZE = 25;

/** @param {Tools["tools"][number]} tool */
function item({ name, summary, endpoint, is_read_only }) {
  const method = endpoint?.split(" ")[0] ?? (is_read_only ? "read" : "write");
  const tone = is_read_only ? "good" : method === "DELETE" ? "bad" : "warn";
  const attributes = {
    href: here({ tool: name }),
    "aria-current": name === current().parameters.get("tool") && "true",
  };
  const parts = [
    html("code", { class: "name" }, name),
    html("span", { class: `method ${tone}` }, method),
    html("span", { class: "summary muted" }, summary),
    endpoint && html("code", { class: "path muted" }, endpoint.slice(method.length + 1)),
  ];
  return html("li", {}, html("a", attributes, ...parts));
}

/** @param {Tools} list */
function toolList({ tools, total, matching }) {
  if (total === 0) return [empty("No tools", "No tool is served, or no rule grants one to this caller.")];
  const nothing = empty("No tool matches", "Try a tool's name, or a few words for what it does.");
  return [
    tools.length > 0 ? html("ul", { class: "tools" }, ...tools.map(item)) : nothing,
    pager(pageOf(PAGE_SIZE), matching),
  ];
}

/** @param {Server} server */
export async function catalogue(server) {
  const [caller, open] = [callerOf(server.id), current().parameters.get("tool")];
  const tally = html("p", { class: "muted", role: "status" });
  /** @type {Tools["caller"]} */
  let admitted = null;
  const draw = (/** @type {Tools} */ list) => {
    admitted = list.caller;
    const all = counted(list.total, "tool") + (admitted ? " for this caller" : "");
    tally.textContent = current().query.trim() ? `Best ${count(list.matching)} of ${all}` : all;
    return toolList(list);
  };
  const unopened = empty("Choose a tool", "See its definition, have a call explained, or try one.");
  const [list, pane] = await Promise.all([
    region("No tools can be shown", () => api.tools(server.id, caller, pageOf(PAGE_SIZE)), draw),
    open ? toolPane(server, open) : html("div", { class: "card pane" }, unopened),
  ]);
  const finder = html("header", {}, searchField("Search tools", list.refresh), tally);
  return [
    !server.is_anonymous && html("div", { class: "card" }, callerBar(server.id, admitted)),
    html(
      "div",
      { class: open ? "catalogue open" : "catalogue" },
      html("section", { class: "card list", "aria-label": "Tools" }, finder, list.element),
      pane,
    ),
  ];
}
