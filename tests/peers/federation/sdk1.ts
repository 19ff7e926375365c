// An upstream on the official TypeScript SDK, 1.x, with sessions.

import { randomUUID } from "node:crypto";

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";

import { isChild, serve } from "./serve.ts";
import { QUESTION, said, stall } from "./tools.ts";

function build(): McpServer {
  const server = new McpServer({ name: "sdk1", version: "1" });
  server.registerTool("echo", { inputSchema: { text: z.string() } }, ({ text }) => said(text));
  server.registerTool("stall", {}, (extra) => stall(extra._meta?.progressToken, extra.sendNotification));
  // Over HTTP, this question travels on the session's own stream.
  server.registerTool("greet", {}, async () => said(`${(await server.server.elicitInput(QUESTION)).content?.name}`));
  return server;
}

if (isChild) {
  await build().connect(new StdioServerTransport());
} else {
  const sessions = new Map<unknown, StreamableHTTPServerTransport>();
  serve(async (request, response) => {
    let transport = sessions.get(request.headers["mcp-session-id"]);
    if (!transport) {
      const fresh: StreamableHTTPServerTransport = new StreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (id) => void sessions.set(id, fresh),
      });
      await build().connect((transport = fresh));
    }
    await transport.handleRequest(request, response);
  });
}
