// An upstream on the official TypeScript SDK that demands OAuth, and is its own authorization server.
// The cookie `person` says who is signed in there. A person has the tool `whoami`, and one that is named after them.

import { randomUUID } from "node:crypto";
import type { AddressInfo } from "node:net";

import { InvalidGrantError, InvalidTokenError } from "@modelcontextprotocol/sdk/server/auth/errors.js";
import { requireBearerAuth } from "@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js";
import type { OAuthServerProvider } from "@modelcontextprotocol/sdk/server/auth/provider.js";
import { getOAuthProtectedResourceMetadataUrl, mcpAuthRouter } from "@modelcontextprotocol/sdk/server/auth/router.js";
import { createMcpExpressApp } from "@modelcontextprotocol/sdk/server/express.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import type { OAuthClientInformationFull } from "@modelcontextprotocol/sdk/shared/auth.js";

type Grant = { person: string; clientId: string; scopes: string[]; resource?: URL; challenge: string };

const clients = new Map<string, OAuthClientInformationFull>();
const [codes, accessTokens, refreshTokens] = [0, 1, 2].map(() => new Map<string, Grant>());

function grantIn(grants: Map<string, Grant>, key: string, client: OAuthClientInformationFull): Grant {
  const grant = grants.get(key);
  if (grant?.clientId !== client.client_id) throw new InvalidGrantError("There is no such grant");
  return grant;
}

function redeem(grants: Map<string, Grant>, key: string, client: OAuthClientInformationFull, resource?: URL) {
  const grant = grantIn(grants, key, client);
  if (resource?.href !== grant.resource?.href) throw new InvalidGrantError("It is for another resource");
  grants.delete(key);
  const tokens = { access_token: randomUUID(), refresh_token: randomUUID(), token_type: "Bearer", expires_in: 3600 };
  accessTokens.set(tokens.access_token, grant);
  refreshTokens.set(tokens.refresh_token, grant);
  return tokens;
}

const provider: OAuthServerProvider = {
  clientsStore: {
    getClient: (id) => clients.get(id),
    registerClient(metadata) {
      const client = { client_id: randomUUID(), ...metadata };
      clients.set(client.client_id, client);
      return client;
    },
  },
  async authorize(client, { scopes = [], resource, codeChallenge, redirectUri, state = "" }, response) {
    const [code, person] = [randomUUID(), response.req.headers.cookie?.replace("person=", "") ?? ""];
    codes.set(code, { person, clientId: client.client_id, scopes, resource, challenge: codeChallenge });
    response.redirect(`${redirectUri}?${new URLSearchParams({ code, state })}`);
  },
  challengeForAuthorizationCode: async (client, code) => grantIn(codes, code, client).challenge,
  exchangeAuthorizationCode: async (client, code, _verifier, _uri, resource) => redeem(codes, code, client, resource),
  exchangeRefreshToken: async (client, token, _scopes, resource) => redeem(refreshTokens, token, client, resource),
  async verifyAccessToken(token) {
    const grant = accessTokens.get(token);
    if (!grant) throw new InvalidTokenError("There is no such token");
    return { ...grant, token, expiresAt: Date.now() / 1000 + 60, extra: { person: grant.person } };
  },
  revokeToken: async (_client, { token }) => void refreshTokens.delete(token),
};

async function openSession(person: string): Promise<StreamableHTTPServerTransport> {
  const server = new McpServer({ name: "notes", version: "1" });
  server.registerTool("whoami", { description: "Says who calls" }, ({ authInfo }) => ({
    content: [{ type: "text", text: `${authInfo?.extra?.person} in the session of ${person}` }],
  }));
  server.registerTool(`only_${person}`, { description: "Does nothing" }, () => ({ content: [] }));
  server.registerPrompt(`prompt_of_${person}`, {}, () => ({ messages: [] }));
  server.registerResource("diary", `notes://${person}`, {}, () => ({ contents: [] }));
  const transport: StreamableHTTPServerTransport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => void sessions.set(id, transport),
  });
  await server.connect(transport);
  return transport;
}

const sessions = new Map<unknown, StreamableHTTPServerTransport>();
const app = createMcpExpressApp();
const listener = app.listen(0, "127.0.0.1", () => {
  const url = new URL(`http://127.0.0.1:${(listener.address() as AddressInfo).port}/mcp`);
  const scopes = ["notes"];
  app.use(mcpAuthRouter({ provider, issuerUrl: new URL(url.origin), resourceServerUrl: url, scopesSupported: scopes }));
  const resourceMetadataUrl = getOAuthProtectedResourceMetadataUrl(url);
  const guard = requireBearerAuth({ verifier: provider, requiredScopes: scopes, resourceMetadataUrl, expectedResource: url });
  app.all("/mcp", guard, async (request, response) => {
    const session = sessions.get(request.headers["mcp-session-id"]);
    const transport = session ?? (await openSession(String(request.auth?.extra?.person)));
    await transport.handleRequest(request, response, request.body);
  });
  // These two are for the test.
  app.get("/counts", (_request, response) => void response.json({ clients: clients.size, grants: refreshTokens.size }));
  app.post("/expire", (_request, response) => void response.json(accessTokens.clear() ?? {}));
  console.log(url.href);
});
