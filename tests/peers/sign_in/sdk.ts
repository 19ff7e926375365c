// The official TypeScript client, from a server's URL to a call. Then it loses its access token, and calls again.

import assert from "node:assert/strict";
import {
  Client,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  type StoredOAuthClientInformation,
  type StoredOAuthTokens,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";

import { agree } from "./person.ts";

const { url } = JSON.parse(process.argv[2]) as { url: string };
const redirectUrl = "http://127.0.0.1/callback";

const kept: {
  client?: StoredOAuthClientInformation;
  tokens?: StoredOAuthTokens;
  discovery?: OAuthDiscoveryState;
  verifier?: string;
  page?: URL;
} = {};
const authProvider: OAuthClientProvider = {
  redirectUrl,
  clientMetadata: { client_name: "TypeScript SDK", redirect_uris: [redirectUrl] },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => void (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => void (kept.tokens = tokens),
  discoveryState: () => kept.discovery,
  saveDiscoveryState: (discovery) => void (kept.discovery = discovery),
  codeVerifier: () => kept.verifier ?? assert.fail("no verifier was saved"),
  saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
  redirectToAuthorization: (page) => void (kept.page = page),
};

const newClient = () => new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "auto" } });
const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });

async function call(): Promise<void> {
  const client = newClient();
  await client.connect(newTransport());
  const result = await client.callTool({ name: "getOrder", arguments: { tenant: "acme", id: 7 } });
  assert.ok(!result.isError, JSON.stringify(result));
  await client.close();
}

const transport = newTransport();
await assert.rejects(newClient().connect(transport), UnauthorizedError);
await transport.finishAuth((await agree(kept.page ?? assert.fail("no page was opened"))).searchParams);
await call();
(kept.tokens ?? assert.fail("no tokens were saved")).access_token = "lost";
await call();
console.log("{}");
