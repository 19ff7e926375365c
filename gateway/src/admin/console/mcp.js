// A tool call, as any MCP client of revision 2026-07-28 makes it.

/** @import { Schema } from "./schema.js" */
/** @import { CallResult, Definition } from "./types.js" */
import { send, serverPath, withArguments } from "./api.js";
import { isDigits, parseExact } from "./json.js";

const REVISION = "2026-07-28";

/**
 * A header's value, wrapped where HTTP could not carry it.
 * @param {string} text
 */
function encoded(text) {
  if (/^[ -~]*$/.test(text) && text === text.trim() && !text.startsWith("=?base64?")) return text;
  return `=?base64?${btoa(Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join(""))}?=`;
}

/**
 * The arguments that the schema wants repeated as headers.
 * @param {Schema} schema
 * @param {unknown} value
 * @returns {[string, string][]}
 */
function mirrored(schema, value) {
  if (value === null) return [];
  if (typeof value === "object" && !isDigits(value)) {
    return Object.entries(value).flatMap(([name, member]) => mirrored(schema.properties?.[name] ?? {}, member));
  }
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return schema["x-mcp-header"] ? [[`mcp-param-${schema["x-mcp-header"]}`, encoded(text)]] : [];
}

/**
 * @param {{server: string, token?: string, tool: Definition, typed: string}} call
 * @param {{inputResponses?: object, requestState?: string}} [answers] For a further round.
 * @returns {Promise<{response: Response, answer: {result?: CallResult, error?: {code?: number, message: string}}}>}
 */
export function callTool({ server, token, tool, typed }, answers) {
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": REVISION,
    "io.modelcontextprotocol/clientCapabilities": { elicitation: { form: {} } },
  };
  const params = withArguments({ name: tool.name, _meta, ...answers }, typed);
  return send(`${serverPath(server)}/mcp`, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":${params}}`, {
    "mcp-protocol-version": REVISION,
    "mcp-method": "tools/call",
    "mcp-name": encoded(tool.name),
    ...Object.fromEntries(mirrored(tool.inputSchema, parseExact(typed))),
    ...(token && { "toolgate-caller-authorization": `Bearer ${token}` }),
  });
}
