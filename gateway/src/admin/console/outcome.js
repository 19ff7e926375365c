// How a call ended.

/** @import { CallResult, Server } from "./types.js" */
/** @import { Tone } from "./widgets.js" */
import { html } from "./dom.js";
import { codeBlock, duration } from "./format.js";
import { webLink } from "./markdown.js";
import { message, notice, prose } from "./widgets.js";

/**
 * The errors that are no plain failure. MCP gives them no code, so they are known by the gateway's words.
 * @type {[RegExp, Tone, string][]}
 */
const KNOWN_ERRORS = [
  [/^The user declined this call/, "plain", "Declined"],
  [/^This call needs a second person's approval/, "warn", "Waiting for approval"],
  [/^This tool acts with the user's own account/, "warn", "Waiting for a connection"],
  [/may have taken effect/, "warn", "The call may have run"],
  [/^This call is refused|^An approver rejected/, "bad", "Refused"],
];

/**
 * The gateway's reply did not come, or came broken.
 * @param {boolean} isReadOnly
 * @param {string} why
 */
export function lost(isReadOnly, why) {
  if (isReadOnly) return [notice("bad", "No reply came", message(why))];
  return [notice("warn", "The call may have run", message(why), prose("Check whether it did before you call again."))];
}

/**
 * An error of the protocol. The gateway refuses by an HTTP status, save for a tool that the caller does not see.
 * @param {Response} response
 * @param {string} why
 */
export function protocolError({ status, headers }, why) {
  if (status === 200) {
    const title = why.startsWith("Unknown tool: ") ? "Refused" : "The upstream reported an error";
    return [notice("bad", title, message(why))];
  }
  const [scopes, wait] = [headers.get("www-authenticate")?.match(/ scope="(.*?)"/)?.[1], headers.get("retry-after")];
  const advice = status === 403 && scopes ? `Scopes needed: ${scopes}` : wait && `Try again in ${wait} s.`;
  return [notice("bad", `Refused with HTTP ${status}`, message(why), advice && prose(advice))];
}

/**
 * A text in which the addresses of the gateway's own pages are links. An upstream may have written it, so no other is.
 * @param {string} text
 * @param {Server} server
 */
function withOwnLinks(text, { url }) {
  const own = url && `${new URL(url).origin}/`;
  const linked = (/** @type {string} */ part) => (own && part.startsWith(own) ? webLink(part, part) : part);
  return html("p", { class: "prose" }, ...text.split(/(https?:\/\/\S+)/).map(linked));
}

/** @param {CallResult} result */
function blocks({ content = [], structuredContent }) {
  const all = content.map(({ type, text, mimeType, resource }) => {
    const kind = resource ? `${resource.uri}: ${resource.mimeType ?? type}` : (mimeType ?? type);
    return codeBlock(text ?? resource?.text ?? `(${kind} content is not shown)`);
  });
  // An MCP server need not repeat its structured content as text.
  if (structuredContent !== undefined && !content.some((block) => block.text)) {
    all.unshift(codeBlock(JSON.stringify(structuredContent)));
  }
  return all;
}

/**
 * @param {CallResult} result
 * @param {number} ms
 * @param {Server} server
 */
export function finished(result, ms, server) {
  const text = result.content?.flatMap((block) => block.text ?? []).join("\n") ?? "";
  const known = result.isError && KNOWN_ERRORS.find(([words]) => words.test(text));
  if (known) return [notice(known[1], known[2], withOwnLinks(text, server))];
  const title = `${result.isError ? "Failed" : "Succeeded"} in ${duration(ms)}`;
  return [notice(result.isError ? "bad" : "good", title), ...blocks(result)];
}
