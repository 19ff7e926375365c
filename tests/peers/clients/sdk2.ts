// The official TypeScript client, 2.x, in either era.

import { Client, SSEClientTransport, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

import { agree, balanced, capabilities, child, job, requestInit, run } from "./job.ts";

function connection() {
  if (child) return new StdioClientTransport(child);
  const OverHttp = job.url.endsWith("/sse") ? SSEClientTransport : StreamableHTTPClientTransport;
  return new OverHttp(new URL(job.url), { requestInit, fetch: balanced });
}

const mode = job.era === "modern" ? "auto" : "legacy";
const client = new Client({ name: "sdk2", version: "1" }, { capabilities, versionNegotiation: { mode } });
if (job.confirms) client.setRequestHandler("elicitation/create", agree);
await client.connect(connection());
await run(client, client.getNegotiatedProtocolVersion());
