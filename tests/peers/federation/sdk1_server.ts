// What the upstreams on the official TypeScript SDK, 1.x, serve.

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { z } from "zod";

import { QUESTION, said, stall } from "./tools.ts";

export function build(): McpServer {
  const server = new McpServer({ name: "sdk1", version: "1" });
  server.registerTool("echo", { inputSchema: { text: z.string() } }, ({ text }) => said(text));
  server.registerTool("stall", {}, (extra) => stall(extra._meta?.progressToken, extra.sendNotification));
  // Over HTTP, this question travels on the session's own stream.
  server.registerTool("greet", {}, async () => said(`${(await server.server.elicitInput(QUESTION)).content?.name}`));
  return server;
}
