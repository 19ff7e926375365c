// The official TypeScript client, 1.x, which has only the legacy era.

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { agree, balanced, capabilities, child, job, requestInit, run } from "./job.ts";

function connection(): Transport {
  if (child) return new StdioClientTransport(child);
  const OverHttp = job.url.endsWith("/sse") ? SSEClientTransport : StreamableHTTPClientTransport;
  return new OverHttp(new URL(job.url), { requestInit, fetch: balanced });
}

const client = new Client({ name: "sdk1", version: "1" }, { capabilities });
if (job.confirms) client.setRequestHandler(ElicitRequestSchema, agree);

// This client tells only its transport which revision was agreed on.
const transport = connection();
const setProtocolVersion = transport.setProtocolVersion?.bind(transport);
let revision: string | undefined;
transport.setProtocolVersion = (agreed) => {
  revision = agreed;
  setProtocolVersion?.(agreed);
};
await client.connect(transport);
await run(client, revision);
