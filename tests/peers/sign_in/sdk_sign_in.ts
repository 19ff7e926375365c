// Signing the official TypeScript client in.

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

interface SignedIn {
  tokens: StoredOAuthTokens;
  newTransport: () => StreamableHTTPClientTransport;
}

/** `agree` goes from the link that the client opens to `redirectUrl`, and returns that with its query. */
export async function signIn(url: string, redirectUrl: string, agree: (link: URL) => Promise<URL>): Promise<SignedIn> {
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
  const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });

  const transport = newTransport();
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "auto" } });
  await assert.rejects(client.connect(transport), UnauthorizedError);
  await transport.finishAuth((await agree(kept.page ?? assert.fail("no page was opened"))).searchParams);
  return { tokens: kept.tokens ?? assert.fail("no tokens were saved"), newTransport };
}
