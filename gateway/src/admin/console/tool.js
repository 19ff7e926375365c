// One tool: its definition, and the form to try it.

/** @import { Definition, Server } from "./types.js" */
import * as api from "./api.js";
import { argumentTree } from "./arguments.js";
import { callerOf } from "./caller.js";
import { html } from "./dom.js";
import { codeBlock } from "./format.js";
import { markdown } from "./markdown.js";
import { here } from "./route.js";
import { trial } from "./trial.js";
import { badge, failure } from "./widgets.js";

/** @param {Definition} tool */
function effect({ annotations }) {
  if (annotations?.readOnlyHint) return badge("good", "Read-only");
  return badge("warn", annotations?.destructiveHint === false ? "Adds data" : "May change or delete");
}

/**
 * @param {Server} server
 * @param {Definition} tool
 */
function sections(server, tool) {
  const definition = html(
    "details",
    {},
    html("summary", {}, "Definition, as a client gets it"),
    codeBlock(JSON.stringify(tool)),
  );
  return [
    html(
      "section",
      {},
      tool.description && markdown(tool.description),
      html("h3", {}, "Arguments"),
      ...argumentTree(tool.inputSchema),
      definition,
    ),
    trial(server, tool),
  ];
}

/**
 * @param {Server} server
 * @param {string} name
 */
export async function toolPane(server, name) {
  const pane = (/** @type {HTMLElement[]} */ labels, /** @type {HTMLElement[]} */ body) => {
    const close = html("a", { class: "button small", href: here({ tool: undefined }) }, "Close");
    const header = html("header", {}, html("h2", { tabindex: -1 }, html("code", {}, name)), ...labels, close);
    return html("article", { class: "card pane", "aria-label": name }, header, ...body);
  };
  try {
    const tool = await api.tool(server.id, callerOf(server.id), name);
    return pane([effect(tool)], sections(server, tool));
  } catch (error) {
    return pane([], [html("section", {}, failure("This tool cannot be shown", error))]);
  }
}
