// An upstream on the official TypeScript SDK, 1.x, that has only HTTP+SSE.

import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";

import { build } from "./sdk1_server.ts";
import { serve } from "./serve.ts";

const sessions = new Map<unknown, SSEServerTransport>();

serve(async (request, response) => {
  if (request.method === "GET") {
    const transport = new SSEServerTransport("/messages", response);
    sessions.set(transport.sessionId, transport);
    response.on("close", () => sessions.delete(transport.sessionId));
    return build().connect(transport);
  }
  const transport = sessions.get(new URLSearchParams(request.url?.split("?")[1]).get("sessionId"));
  if (transport) await transport.handlePostMessage(request, response);
  else response.writeHead(404).end();
});
