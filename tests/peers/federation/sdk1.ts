// An upstream on the official TypeScript SDK, 1.x, with sessions.

import { randomUUID } from "node:crypto";

import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";

import { build } from "./sdk1_server.ts";
import { isChild, serve } from "./serve.ts";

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
