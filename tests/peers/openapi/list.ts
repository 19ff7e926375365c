// Lists a server's tools with the official 1.x client, and prints how many there are.

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const { url } = JSON.parse(process.argv[2] ?? "") as { url: string };
const client = new Client({ name: "lister", version: "1" });
await client.connect(new StreamableHTTPClientTransport(new URL(url)));
const { tools } = await client.listTools();
await client.close();
const withOutputSchema = tools.filter((tool) => tool.outputSchema).length;
console.log(JSON.stringify({ tools: tools.length, withOutputSchema }));
