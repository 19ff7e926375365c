// Numbers, times and JSON, made readable.

import { html } from "./dom.js";

/** Past this, colours would make the page slow. */
const LONGEST_COLOURED = 200_000;
const DEEPEST_INDENT = 32;
const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/g;

/** @param {number | null} value */
export const count = (value) => value?.toLocaleString("en") ?? "–";

/** @param {number} value */
export const rounded = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });

/** @param {number} ms */
export const duration = (ms) => (ms < 1000 ? `${ms.toFixed(ms < 10 ? 1 : 0)} ms` : `${rounded(ms / 1000)} s`);

/**
 * @param {number} value
 * @param {string} noun
 */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/**
 * The local time, with the day unless that is today.
 * @param {number | string} time
 */
export function moment(time) {
  const date = new Date(time);
  const clock = date.toLocaleTimeString("en", { hourCycle: "h23" });
  if (date.toDateString() === new Date().toDateString()) return clock;
  return `${date.toLocaleDateString("en", { month: "short", day: "numeric" })}, ${clock}`;
}

/** @param {number} seconds */
export function ago(seconds) {
  const [minutes, rest] = [Math.floor(seconds / 60), seconds % 60];
  return [minutes > 0 && `${minutes} min`, rest > 0 && `${rest} s`, "ago"].filter(Boolean).join(" ");
}

/** @param {string} text */
export function isJsonObject(text) {
  return text.trimStart().startsWith("{") && isJson(text);
}

/** @param {string} text */
function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/**
 * A block of text. JSON is indented token by token, since parsing it would round large numbers.
 * @param {string} text
 */
export function codeBlock(text) {
  const block = html("pre", { tabindex: 0 });
  if (text.length > LONGEST_COLOURED || !isJson(text)) {
    block.append(text);
    return block;
  }
  const tokens = text.match(JSON_TOKEN) ?? [];
  let depth = 0;
  const newLine = (change = 0) => `\n${"  ".repeat(Math.min((depth += change), DEEPEST_INDENT))}`;
  for (const [index, token] of tokens.entries()) {
    const kind = tokens[index + 1] === ":" ? "key" : token.startsWith('"') ? "string" : "literal";
    if (token === "{" || token === "[") block.append(token + newLine(1));
    else if (token === "}" || token === "]") block.append(newLine(-1) + token);
    else if (token === ",") block.append(token + newLine());
    else if (token === ":") block.append(": ");
    else block.append(html("span", { class: kind }, token));
  }
  return block;
}
