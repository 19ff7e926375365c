// The official TypeScript client, 2.x, in either era.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

import { job, requestInit, run } from "./job.ts";

const mode = job.era === "modern" ? "auto" : "legacy";
const client = new Client({ name: "sdk2", version: "1" }, { versionNegotiation: { mode } });
await client.connect(new StreamableHTTPClientTransport(new URL(job.url), { requestInit }));
await run(client, client.getNegotiatedProtocolVersion());
