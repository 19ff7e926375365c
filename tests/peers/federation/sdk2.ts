// An upstream on the official TypeScript SDK, 2.x.

import { McpServer, createMcpHandler, inputRequired } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

import { isChild, serveFetch } from "./serve.ts";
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
  serveFetch(createMcpHandler(build));
}
