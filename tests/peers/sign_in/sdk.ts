// The official TypeScript client, from a server's URL to a call. Then it loses its access token, and calls again.

import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/client";

import { agree } from "./person.ts";
import { signIn } from "./sdk_sign_in.ts";

const { url } = JSON.parse(process.argv[2]) as { url: string };
const { tokens, newTransport } = await signIn(url, "http://127.0.0.1/callback", agree);

async function call(): Promise<void> {
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "auto" } });
  await client.connect(newTransport());
  const result = await client.callTool({ name: "getOrder", arguments: { tenant: "acme", id: 7 } });
  assert.ok(!result.isError, JSON.stringify(result));
  await client.close();
}

await call();
tokens.access_token = "lost";
await call();
console.log("{}");
