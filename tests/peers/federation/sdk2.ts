// An upstream on the official TypeScript SDK, 2.x.

import { text } from "node:stream/consumers";

import { McpServer, createMcpHandler, inputRequired } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

import { isChild, serve } from "./serve.ts";
import { QUESTION, said, stall } from "./tools.ts";

function build(): McpServer {
  const server = new McpServer({ name: "sdk2", version: "1" });
  const inputSchema = z.object({ text: z.string().meta({ "x-mcp-header": "Text" }) });
  server.registerTool("echo", { inputSchema }, ({ text }) => said(text));
  server.registerTool("stall", {}, ({ mcpReq }) => stall(mcpReq._meta?.progressToken, mcpReq.notify));
  server.registerTool("greet", {}, ({ mcpReq }) => {
    const answer = mcpReq.inputResponses?.who as { content: { name: string } } | undefined;
    return answer ? said(answer.content.name) : inputRequired({ inputRequests: { who: inputRequired.elicit(QUESTION) } });
  });
  return server;
}

if (isChild) {
  serveStdio(build);
} else {
  const handler = createMcpHandler(build);
  serve(async (request, response) => {
    const { method, headers } = request;
    const init = { method, headers: headers as Record<string, string>, body: (await text(request)) || undefined };
    const reply = await handler.fetch(new Request(`http://${headers.host}${request.url}`, init));
    response.writeHead(reply.status, Object.fromEntries(reply.headers));
    for await (const chunk of reply.body ?? []) response.write(chunk);
    response.end();
  });
}
