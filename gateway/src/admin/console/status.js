// A server's Status: what there is to review, and what the server is made of.

/** @import { Server } from "./types.js" */
import { html, swap } from "./dom.js";
import { count } from "./format.js";
import { button, card, empty, message, table } from "./widgets.js";

const FINDINGS_AT_ONCE = 50;

/** @type {Record<string, string>} */
const KINDS = { openapi: "OpenAPI", mcp: "MCP server", module: "Rust module" };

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

/** @param {string} word */
const forShell = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** @param {Server} server */
export function status(server) {
  const command = (/** @type {string} */ name) =>
    `\`toolgate ${name} --config ${server.config_file ? forShell(server.config_file) : "FILE"}\``;
  const found = [
    findings(
      "Held-back tools",
      `New or changed since the lock was written.\nSee how: ${command("diff")}\nRelease them: ${command("lock")}`,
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
  return [...(found.length > 0 || server.health !== "ok" ? found : [allWell]), ...setUp];
}
