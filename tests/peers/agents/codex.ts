// Codex, and the Responses API.

import type { Agent } from "./agent.ts";

interface Request {
  input: { type?: string; call_id: string; output?: unknown }[];
}

export const codex: Agent = {
  path: "/v1/responses",

  command({ servers }, modelUrl) {
    const settings = [
      `model="scripted"`,
      `model_provider="scripted"`,
      `model_providers.scripted={name="scripted",base_url="${modelUrl}/v1",wire_api="responses"}`,
      `mcp_oauth_credentials_store="file"`,
      "check_for_update_on_startup=false",
      ...Object.entries(servers).map(
        ([name, url]) => `mcp_servers.${name}={url="${url}",required=true,default_tools_approval_mode="approve"}`,
      ),
    ];
    const words = ["codex", "exec", "--skip-git-repo-check", ...settings.flatMap((it) => ["--config", it]), "Go."];
    return { words, variables: {} };
  },

  results(request) {
    const outputs = (request as Request).input.filter(({ type }) => type === "function_call_output");
    return outputs.map(({ call_id: id, output }) => [id, output]);
  },

  reply(id, call) {
    const item = call
      ? {
          type: "function_call",
          call_id: id,
          namespace: `mcp__${call.server}`,
          name: call.tool,
          arguments: JSON.stringify(call.arguments),
        }
      : { type: "message", role: "assistant", content: [{ type: "output_text", text: "Done." }] };
    const response = { id: `resp_${id}` };
    return [
      { type: "response.created", response },
      { type: "response.output_item.done", item },
      { type: "response.completed", response },
    ];
  },
};
