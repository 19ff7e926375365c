// One server: its heading, its tabs, and what is wrong with it.

/** @import { Server } from "./types.js" */
import * as api from "./api.js";
import { activity } from "./calls.js";
import { catalogue } from "./catalogue.js";
import { html, swap } from "./dom.js";
import { count } from "./format.js";
import { link } from "./route.js";
import { health } from "./servers.js";
import { badge, button, card, empty, message, notice, pageHeading, table } from "./widgets.js";

const FINDINGS_AT_ONCE = 50;

/** @type {Record<string, string>} */
const KINDS = { openapi: "OpenAPI", mcp: "MCP server", module: "Rust module" };

/** @param {string} url */
function address(url) {
  const copy = button(
    "Copy",
    async () => {
      copy.textContent = await navigator.clipboard.writeText(url).then(
        () => "Copied",
        () => "Not allowed",
      );
      setTimeout(() => (copy.textContent = "Copy"), 1500);
    },
    { class: "small", "aria-live": "polite" },
  );
  // Browsers have no clipboard for a page that came by plain HTTP from another machine.
  return html("p", { class: "address" }, html("code", {}, url), isSecureContext && copy);
}

/**
 * @param {string} title
 * @param {string} meaning
 * @param {string[]} lines
 */
function findings(title, meaning, lines = []) {
  if (lines.length === 0) return null;
  const body = html("div");
  const filter = html("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": `Filter ${title.toLowerCase()}`,
  });
  const draw = (/** @type {number} */ most) => {
    const matching = lines.filter((line) => line.toLowerCase().includes(filter.value.toLowerCase()));
    const items = matching.slice(0, most).map((line) => html("li", {}, message(line)));
    const more = button("Show more", () => draw(most + FINDINGS_AT_ONCE), { id: `more-${title.replaceAll(" ", "-")}` });
    swap(
      body,
      items.length > 0 ? html("ul", { class: "findings" }, ...items) : empty("Nothing matches"),
      matching.length > most &&
        html("div", { class: "pager" }, html("span", {}, `${count(most)} of ${count(matching.length)}`), more),
    );
  };
  filter.addEventListener("input", () => draw(FINDINGS_AT_ONCE));
  draw(FINDINGS_AT_ONCE);
  const heading = `${title} (${count(lines.length)})`;
  return card(
    heading,
    lines.length > FINDINGS_AT_ONCE && filter,
    html("div", { class: "meaning muted" }, message(meaning)),
    body,
  );
}

/** @param {Server} server */
function status(server) {
  const found = [
    findings(
      "Held-back tools",
      "New or changed since the lock was written. `toolgate diff` shows how, and `toolgate lock` releases them.",
      server.held_back_tools,
    ),
    findings("Skipped operations", "These could not be made into tools.", server.skipped_operations),
    findings("Warnings", "The server runs, but perhaps not as was meant.", server.warnings),
  ].filter((it) => it !== null);
  const sources = table(server.sources ?? [], [
    { title: "Name", cell: (it) => it.name },
    { title: "Kind", cell: (it) => KINDS[it.kind] },
    { title: "Prefix", cell: (it) => html("code", {}, it.prefix || "–") },
    { title: "Tools", cell: (it) => count(it.tools), class: "number" },
  ]);
  const allWell = html(
    "div",
    { class: "card" },
    empty("Nothing to review", "No tool is held back, no operation is skipped, and there are no warnings."),
  );
  const instructions = server.instructions && html("p", { class: "prose meaning" }, server.instructions);
  const setUp = [card("Sources", null, sources), instructions && card("Instructions", null, instructions)];
  return [...(found.length > 0 ? found : [allWell]), ...setUp];
}

/**
 * @param {Server} server
 * @param {string} open
 */
function tabs({ id, tools, held_back, skipped, warnings }, open) {
  const toReview = (held_back ?? 0) + (skipped ?? 0) + (warnings?.length ?? 0);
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
    tab("status", "Status", toReview > 0 && html("span", { class: "tally warn" }, count(toReview))),
  );
}

/**
 * @param {string} id
 * @param {string} tab
 */
export async function serverPage(id, tab = "tools") {
  const server = await api.server(id);
  const head = html(
    "div",
    { class: "identity" },
    pageHeading(id, health(server), server.is_anonymous && badge("plain", "Anonymous")),
    address(server.url),
    server.instructions && html("p", { class: "prose muted instructions" }, server.instructions),
  );
  if (!server.sources) {
    const why = server.problem && notice("bad", "This server could not be loaded", message(server.problem));
    return [head, why || empty("This server is still loading", "Its sources have not all been tried yet.")];
  }
  const stale =
    server.problem &&
    notice("warn", "The last change was refused. The last good state is served.", message(server.problem));
  const body = tab === "status" ? status(server) : tab === "activity" ? await activity(id) : await catalogue(server);
  return [head, stale, tabs(server, tab), ...body];
}
