// The official TypeScript client, 1.x, which has only the legacy era.

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

import { job, requestInit, run } from "./job.ts";

const client = new Client({ name: "sdk1", version: "1" });
const transport = new StreamableHTTPClientTransport(new URL(job.url), { requestInit });
await client.connect(transport);
await run(client, transport.protocolVersion);
