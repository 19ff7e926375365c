// The official client, from a 401 to a call: by client credentials, then by authorization code. Prints both tokens.

import assert from "node:assert/strict";
import {
  Client,
  ClientCredentialsProvider,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  type StoredOAuthTokens,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";

const { url, issuer } = JSON.parse(process.argv[2]) as { url: string; issuer: string };
const redirectUrl = `${issuer}/callback`;

const newClient = () => new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "auto" } });
const newTransport = (authProvider: OAuthClientProvider) =>
  new StreamableHTTPClientTransport(new URL(url), { authProvider });

async function callWith(authProvider: OAuthClientProvider): Promise<string | undefined> {
  const client = newClient();
  await client.connect(newTransport(authProvider));
  const result = await client.callTool({ name: "getOrder", arguments: { id: 7 } });
  assert.ok(!result.isError, JSON.stringify(result));
  await client.close();
  return (await authProvider.tokens())?.access_token;
}

/** Follows redirects with cookies, as a browser would, and returns the query that reaches the client. */
async function browse(start: URL): Promise<URLSearchParams> {
  const cookies: string[] = [];
  let location = start;
  while (!location.href.startsWith(redirectUrl)) {
    const response = await fetch(location, { redirect: "manual", headers: { cookie: cookies.join("; ") } });
    cookies.unshift(...response.headers.getSetCookie().map((cookie) => cookie.split(";")[0]));
    location = new URL(response.headers.get("location") ?? assert.fail(await response.text()), location);
  }
  return location.searchParams;
}

async function signedIn(): Promise<OAuthClientProvider> {
  const kept: { tokens?: StoredOAuthTokens; discovery?: OAuthDiscoveryState; verifier?: string; page?: URL } = {};
  const provider: OAuthClientProvider = {
    redirectUrl,
    clientMetadata: { redirect_uris: [redirectUrl] },
    clientInformation: () => ({ client_id: "desktop", issuer }),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => void (kept.tokens = tokens),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: (discovery) => void (kept.discovery = discovery),
    codeVerifier: () => kept.verifier ?? assert.fail("no verifier was saved"),
    saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
    redirectToAuthorization: (page) => void (kept.page = page),
  };
  const transport = newTransport(provider);
  await assert.rejects(newClient().connect(transport), UnauthorizedError);
  assert.equal(kept.page?.searchParams.get("code_challenge_method"), "S256");
  await transport.finishAuth(await browse(kept.page));
  return provider;
}

const service = new ClientCredentialsProvider({ clientId: "service", clientSecret: "secret", expectedIssuer: issuer });
console.log(JSON.stringify([await callWith(service), await callWith(await signedIn())]));
