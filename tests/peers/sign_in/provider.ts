// oidc-provider, set up as a company's: it knows one client, registers no other, and refuses `resource`.
// It takes the gateway's redirect URI and prints its own URL. `GET /grants` lists the grants that it has honoured.

import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import Provider, { errors } from "oidc-provider";

// The library warns of each default that is unfit for production.
console.info = console.warn = () => {};

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${String((server.address() as AddressInfo).port)}`;
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const provider = new Provider(issuer, {
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  clients: [
    {
      client_id: "toolgate",
      client_secret: "secret",
      redirect_uris: [process.argv[2]],
      grant_types: ["authorization_code", "refresh_token"],
    },
  ],
  claims: { email: ["email"] },
  conformIdTokenClaims: false,
  rotateRefreshToken: true,
  findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ sub, email: `${sub}@example.com` }) }),
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: false },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo() {
        throw new errors.InvalidTarget();
      },
    },
  },
});

const grants: unknown[] = [];
provider.on("grant.success", (context) => grants.push(context.oidc.params?.grant_type));

/** Stands in for the pages on which a person signs in and consents. It is Ann, or whom the cookie `person` names. */
async function signIn(request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { params } = await provider.interactionDetails(request, response);
  const accountId = /\bperson=(\w+)/.exec(request.headers.cookie ?? "")?.[1] ?? "ann";
  const grant = new provider.Grant({ accountId, clientId: String(params.client_id) });
  grant.addOIDCScope(String(params.scope));
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

server.on("request", (request, response) => {
  if (request.url === "/grants") {
    response.end(JSON.stringify(grants));
  } else if (request.url?.startsWith("/interaction/")) {
    void signIn(request, response);
  } else {
    void provider.callback()(request, response);
  }
});
console.log(issuer);
