// A server's tools: a searchable list beside the one that is open.

/** @import { Server, ToolPage, Tools } from "./types.js" */
import * as api from "./api.js";
import { callerBar, callerOf } from "./caller.js";
import { html } from "./dom.js";
import { count, counted } from "./format.js";
import { plainText } from "./markdown.js";
import { current, here, link } from "./route.js";
import { toolPane } from "./tool.js";
import { empty, pageOf, pager, region, searchField } from "./widgets.js";

const PAGE_SIZE = 25;

/** @param {Tools["tools"][number]} tool */
function item({ name, summary, endpoint, is_read_only, is_pinned }) {
  const method = endpoint?.split(" ")[0] ?? (is_read_only ? "read" : "write");
  const tone = is_read_only ? "good" : method === "DELETE" ? "bad" : "warn";
  const attributes = {
    href: here({ tool: name }),
    "aria-current": name === current().parameters.get("tool") && "true",
  };
  const parts = [
    html("span", {}, html("code", { class: "name" }, name), is_pinned && html("span", { class: "tally" }, "pinned")),
    html("span", { class: `method ${tone}` }, method),
    html("span", { class: "summary muted" }, plainText(summary)),
    endpoint && html("code", { class: "path muted" }, endpoint.slice(method.length + 1)),
  ];
  return html("li", {}, html("a", attributes, ...parts));
}

/** @param {ToolPage} page */
function toolList({ tools, total, matching }) {
  if (total === 0) return [empty("No tools", "No tool is served, or no rule grants one to this caller.")];
  const nothing = empty("No tool matches", "Try a tool's name or endpoint, or a few words for what it does.");
  return [
    tools.length > 0 ? html("ul", { class: "tools" }, ...tools.map(item)) : nothing,
    pager(pageOf(PAGE_SIZE), matching),
  ];
}

/** @param {Tools} list */
const showsHidden = (list) => list.hidden.total > 0 && current().parameters.has("hidden");

/**
 * The choice between the tools that the caller sees and the rest.
 * @param {Tools} list
 */
function visibility(list) {
  /** @type {(text: string, page: ToolPage, isHidden: boolean) => HTMLElement} */
  const choice = (text, { matching }, isHidden) => {
    const href = here({ hidden: isHidden ? 1 : undefined, page: undefined });
    const attributes = { id: `tools-${text}`, href, "aria-current": isHidden === showsHidden(list) && "true" };
    return html("a", attributes, text, html("span", { class: "tally" }, count(matching)));
  };
  const choices = [choice("Visible", list, false), choice("Hidden", list.hidden, true)];
  return html("nav", { class: "tabs", "aria-label": "Visibility" }, ...choices);
}

/**
 * What the list alone would not tell.
 * @param {Tools} list
 * @param {Server} server
 */
function remarks(list, server) {
  const remark = (/** @type {import("./dom.js").Child[]} */ ...parts) => html("p", { class: "remark muted" }, ...parts);
  if (showsHidden(list)) return [remark("This caller is not shown these. Open one, and Explain says why.")];
  const own = list.search_tools?.flatMap((tool) => [html("a", { href: here({ tool }) }, html("code", {}, tool)), ", "]);
  const held = html("a", { href: link(["servers", server.id, "status"]) }, counted(list.held_back, "held-back tool"));
  return [
    own && remark("A client is listed only ", ...own, "and the pinned tools. It finds the others by searching."),
    list.held_back > 0 && remark("Not served: ", held, current().query.trim() && " with this in the name", "."),
  ];
}

/** @param {Tools} list */
function describeCount(list) {
  const [{ total, matching }, whose] = showsHidden(list) ? [list.hidden, "hidden from"] : [list, "for"];
  const all = counted(total, "tool") + (list.caller ? ` ${whose} this caller` : "");
  return current().query.trim() ? `Best ${count(matching)} of ${all}` : all;
}

/** @param {Server} server */
export async function catalogue(server) {
  const [caller, open] = [callerOf(server.id), current().parameters.get("tool")];
  const tally = html("p", { class: "muted", role: "status" });
  /** @type {Tools["caller"]} */
  let admitted = null;
  const draw = (/** @type {Tools} */ list) => {
    admitted = list.caller;
    tally.textContent = describeCount(list);
    const page = showsHidden(list) ? list.hidden : list;
    return [list.hidden.total > 0 && visibility(list), ...remarks(list, server), ...toolList(page)];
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
