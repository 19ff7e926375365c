// The Markdown that descriptions use. It becomes elements directly, so HTML in it stays text. An image is not loaded,
// and only a link to the web is a link.

/** @import { Child } from "./dom.js" */
import { html } from "./dom.js";

/** Past this, a description is shown as it is written. */
const LONGEST = 50_000;
const DEEPEST = 6;

/** Every span is bounded, so that a marker which is never closed costs little. */
const SPAN = new RegExp(
  [
    /\\(?<escaped>[!-/:-@[-`{-~])/,
    /(?<ticks>`{1,3})(?<code>[^`].{0,1000}?)\k<ticks>/,
    /!?\[(?<label>[^[\]]{0,500})\]\((?<target>(?:[^\s()]|\([^\s()]{0,200}\)){0,2000})(?: "[^"]{0,200}")?\)/,
    /<(?<bracketed>https?:\/\/[^\s<>]{1,2000})>/,
    /(?<bare>https?:\/\/[^\s<>]{0,2000}[^\s<>.,;:!?)"'*])/,
    /\*\*(?<strong>\S.{0,1000}?)\*\*/,
    /(?<![\w*])(?<mark>[*_])(?<emphasis>[^\s*_].{0,1000}?)(?<!\s)\k<mark>(?![\w*])/,
  ]
    .map((part) => part.source)
    .join("|"),
  "gs",
);
const FENCE = /^\s*(```|~~~)/;
const HEADING = /^#{1,6} +/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^ {0,3}(?:[-*+]|(\d{1,9})[.)]) +/;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[ |:-]+$/;

/**
 * A link that opens apart from the console. With any other kind of address, only the label is left.
 * @param {string} address
 * @param {Child[]} label
 */
export function webLink(address, ...label) {
  const isWeb = /^https?:\/\//i.test(address) && URL.canParse(address);
  if (!isWeb) return html("span", {}, ...label);
  return html("a", { href: address, title: address, target: "_blank", rel: "noopener noreferrer" }, ...label);
}

/** @type {(found: Record<string, string | undefined>, depth: number) => Child} */
function span({ escaped, code, label, target, bracketed, bare, strong, emphasis }, depth) {
  const address = bracketed ?? bare;
  if (code) return html("code", {}, code);
  if (address) return webLink(address, address);
  if (target !== undefined) return webLink(target, plainText(label || target, depth + 1));
  if (strong) return html("strong", {}, ...spans(strong, depth + 1));
  if (emphasis) return html("em", {}, ...spans(emphasis, depth + 1));
  return escaped;
}

/** @type {(text: string, depth: number) => Child[]} */
function spans(text, depth) {
  if (depth > DEEPEST) return [text];
  /** @type {Child[]} */
  const parts = [];
  let end = 0;
  for (const found of text.matchAll(SPAN)) {
    parts.push(text.slice(end, found.index), span(found.groups ?? {}, depth));
    end = found.index + found[0].length;
  }
  return [...parts, text.slice(end)];
}

/**
 * A line's words without their marks, for where no link can be.
 * @type {(text: string, depth?: number) => string}
 */
export const plainText = (text, depth = 0) => html("span", {}, ...spans(text, depth)).textContent;

/**
 * Removes the first lines, for as long as they pass.
 * @param {string[]} lines
 * @param {(line: string) => boolean} passes
 */
function takeWhile(lines, passes) {
  const end = lines.findIndex((line) => !passes(line));
  return lines.splice(0, end < 0 ? lines.length : end);
}

/** @param {string} line */
const continuesParagraph = (line) => line.trim() !== "" && ![FENCE, HEADING, QUOTE, ITEM].some((it) => it.test(line));

/** @type {(first: string, lines: string[], depth: number) => HTMLElement} */
function list(first, lines, depth) {
  const items = [];
  for (let line = /** @type {string | undefined} */ (first); line !== undefined; ) {
    const indent = new RegExp(`^ {0,${line.match(ITEM)?.[0].length ?? 0}}`);
    const rest = takeWhile(lines, (it) => it.startsWith("  ") || continuesParagraph(it));
    items.push(html("li", {}, ...blocks([line.replace(ITEM, ""), ...rest.map((it) => it.replace(indent, ""))], depth)));
    line = ITEM.test(lines[0] ?? "") ? lines.shift() : undefined;
  }
  const start = first.match(ITEM)?.[1];
  return html(start ? "ol" : "ul", { start }, ...items);
}

/** @type {(head: string, rows: string[], depth: number) => HTMLElement} */
function table(head, rows, depth) {
  const row = (/** @type {"th" | "td"} */ tag, /** @type {string} */ line) => {
    const cells = line.trim().replace(/^\||\|$/g, "");
    return html("tr", {}, ...cells.split(/(?<!\\)\|/).map((cell) => html(tag, {}, ...spans(cell.trim(), depth))));
  };
  return html("div", { class: "scroller" }, html("table", {}, row("th", head), ...rows.map((it) => row("td", it))));
}

/**
 * The block that begins with `first`. Its other lines are removed from `lines`.
 * @type {(first: string, lines: string[], depth: number) => HTMLElement}
 */
function block(first, lines, depth) {
  if (FENCE.test(first)) {
    const code = takeWhile(lines, (line) => !FENCE.test(line));
    lines.shift();
    return html("pre", { tabindex: 0 }, code.join("\n"));
  }
  if (HEADING.test(first)) return html("h4", {}, ...spans(first.replace(HEADING, ""), depth));
  if (ITEM.test(first)) return list(first, lines, depth + 1);
  if (QUOTE.test(first)) {
    const quoted = [first, ...takeWhile(lines, (line) => QUOTE.test(line))].map((line) => line.replace(QUOTE, ""));
    // GitHub's alerts begin with a line such as `[!NOTE]`.
    return html("blockquote", {}, ...blocks(quoted.map((line) => line.replace(/^\[!(\w+)\]/, "**$1**")), depth + 1));
  }
  const rest = takeWhile(lines, continuesParagraph);
  if (TABLE_RULE.test(rest[0] ?? "")) return table(first, rest.slice(1), depth);
  return html("p", {}, ...spans([first, ...rest].join("\n"), depth));
}

/** @type {(lines: string[], depth: number) => HTMLElement[]} */
function blocks(lines, depth) {
  if (depth > DEEPEST) return [html("p", {}, lines.join("\n"))];
  const parts = [];
  for (let line = lines.shift(); line !== undefined; line = lines.shift()) {
    if (line.trim()) parts.push(block(line, lines, depth));
  }
  return parts;
}

/** @param {string} text */
export function markdown(text) {
  if (text.length > LONGEST) return html("p", { class: "prose" }, text);
  return html("div", { class: "markdown" }, ...blocks(text.split(/\r?\n/), 0));
}
