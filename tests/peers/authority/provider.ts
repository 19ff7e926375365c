// A real authorization server on loopback. It prints its URL, and `POST /rotate` brings in a new signing key.

import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import Provider, { type JWK } from "oidc-provider";

const SCOPE = "orders:read";

// The library's notices would otherwise share standard output with the URL.
console.info = console.error;

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${String((server.address() as AddressInfo).port)}`;
const keys: JWK[] = [];

/** The first key signs, and the older ones stay published. */
function withNewKey(): Provider {
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  keys.unshift({ ...privateKey.export({ format: "jwk" }), kid: `key-${String(keys.length + 1)}` });
  return new Provider(issuer, {
    jwks: { keys },
    clients: [
      { client_id: "service", client_secret: "secret", grant_types: ["client_credentials"], response_types: [] },
      { client_id: "desktop", token_endpoint_auth_method: "none", redirect_uris: [`${issuer}/callback`] },
    ],
    pkce: { required: () => true },
    extraTokenClaims: () => ({ tenant: "acme" }),
    findAccount: (_context, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    features: {
      devInteractions: { enabled: false },
      clientCredentials: { enabled: true },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo: (_context, audience) => ({ audience, scope: SCOPE, accessTokenFormat: "jwt" }),
      },
    },
  });
}

let provider = withNewKey();

/** Stands in for the pages on which a person signs in and consents. */
async function signIn(request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId: "ann", clientId: String(params.client_id) });
  grant.addResourceScope(String(params.resource), SCOPE);
  const result = { login: { accountId: "ann" }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

server.on("request", (request, response) => {
  if (request.url === "/rotate") {
    provider = withNewKey();
    response.writeHead(204).end();
  } else if (request.url?.startsWith("/interaction/")) {
    void signIn(request, response);
  } else {
    void provider.callback()(request, response);
  }
});
console.log(issuer);
