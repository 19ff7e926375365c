// Claude Code, and the Messages API.

import type { Agent } from "./agent.ts";

interface Request {
  messages: { content: string | { tool_use_id?: string; content?: unknown }[] }[];
}

export const claude: Agent = {
  path: "/v1/messages",

  command({ servers }, modelUrl) {
    const mcpServers = Object.fromEntries(Object.entries(servers).map(([name, url]) => [name, { type: "http", url }]));
    const allowed = Object.keys(servers).map((name) => `mcp__${name}`);
    const config = ["--strict-mcp-config", "--mcp-config", JSON.stringify({ mcpServers })];
    return {
      words: ["claude", "--print", "Go.", ...config, "--allowedTools", allowed.join(",")],
      variables: { ANTHROPIC_BASE_URL: modelUrl, ANTHROPIC_API_KEY: "scripted" },
    };
  },

  results(request) {
    const blocks = (request as Request).messages.flatMap(({ content }) => (Array.isArray(content) ? content : []));
    return blocks.flatMap(({ tool_use_id: id, content }) => (id ? [[id, content]] : []));
  },

  reply(id, call) {
    const usage = { input_tokens: 1, output_tokens: 1 };
    const message = { id: `msg_${id}`, type: "message", role: "assistant", model: "scripted", content: [], usage };
    const block = call
      ? { type: "tool_use", id, name: `mcp__${call.server}__${call.tool}`, input: {} }
      : { type: "text", text: "" };
    const delta = call
      ? { type: "input_json_delta", partial_json: JSON.stringify(call.arguments) }
      : { type: "text_delta", text: "Done." };
    return [
      { type: "message_start", message },
      { type: "content_block_start", index: 0, content_block: block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage },
      { type: "message_stop" },
    ];
  },
};
