// The console as a public OAuth client of the gateway: registration, the code flow with PKCE, refresh and revocation.

/** @typedef {{issuer: string, resource: string}} Login Where the console signs in, and for what. */
/** @typedef {Login & {clientId: string}} Client */
/** @typedef {{accessToken: string, refreshToken?: string, client?: Client}} Tokens A pasted one has no client. */
/** @typedef {{client: Client, state: string, verifier: string, hash: string, session: string}} Flow */

const FLOW_KEY = "toolgate-flow";

/** The authorization server said no, and would say so again. */
export class Refusal extends Error {
  /** @param {{error: string, error_description?: string}} answer */
  constructor(answer) {
    super(`${answer.error_description ?? answer.error}.`);
    this.code = answer.error;
  }
}

const redirectUri = () => location.origin + location.pathname;

/** @param {Uint8Array} bytes */
const base64Url = (bytes) =>
  btoa(String.fromCharCode(...bytes))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");

const randomText = () => base64Url(crypto.getRandomValues(new Uint8Array(32)));

/**
 * @param {string} url
 * @param {URLSearchParams | Blob} body
 */
async function post(url, body) {
  const signal = AbortSignal.timeout(30_000);
  const response = await fetch(url, { method: "POST", body, credentials: "omit", signal }).catch(() => {
    throw new Error(`This browser gets no answer from \`${url}\`.`);
  });
  const answer = await response.json().catch(() => ({}));
  if (response.ok) return answer;
  if ([400, 401].includes(response.status) && typeof answer.error === "string") throw new Refusal(answer);
  throw new Error(`${answer.error_description ?? `\`${url}\` answered HTTP ${response.status}`}.`);
}

/**
 * @param {Client} client
 * @param {Record<string, string>} grant
 * @returns {Promise<Tokens>}
 */
async function requestTokens(client, grant) {
  const form = new URLSearchParams({ ...grant, client_id: client.clientId, resource: client.resource });
  const answer = await post(`${client.issuer}/token`, form);
  if (typeof answer.access_token !== "string") throw new Error("The gateway's answer holds no token.");
  return { accessToken: answer.access_token, refreshToken: answer.refresh_token, client };
}

/**
 * @param {Login} login
 * @returns {Promise<Client>}
 */
async function register(login) {
  const metadata = JSON.stringify({ client_name: "toolgate console", redirect_uris: [redirectUri()] });
  try {
    const answer = await post(`${login.issuer}/register`, new Blob([metadata], { type: "application/json" }));
    return { ...login, clientId: answer.client_id };
  } catch (error) {
    if (!(error instanceof Refusal && error.code === "invalid_redirect_uri")) throw error;
    const advice = `Add \`${redirectUri()}\` to the issuer's \`login.redirect_uris\`, or open the console on localhost.`;
    throw new Error(`The gateway does not know this address of the console. ${advice}`, { cause: error });
  }
}

/**
 * Leaves the page, for the gateway's consent page.
 * @param {Login} login
 * @param {string} session The key of the session that the tokens are for.
 */
export async function beginFlow(login, session) {
  if (!isSecureContext) throw new Error("Signing in needs HTTPS, or the console on localhost, as by a port-forward.");
  const client = await register(login);
  /** @type {Flow} */
  const flow = { client, state: randomText(), verifier: randomText(), hash: location.hash, session };
  const challenge = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(flow.verifier));
  sessionStorage.setItem(FLOW_KEY, JSON.stringify(flow));
  const query = new URLSearchParams({
    response_type: "code",
    client_id: flow.client.clientId,
    redirect_uri: redirectUri(),
    resource: login.resource,
    state: flow.state,
    code_challenge: base64Url(new Uint8Array(challenge)),
    code_challenge_method: "S256",
  });
  location.assign(`${login.issuer}/authorize?${query}`);
}

/** @returns {Flow | null} */
export const pendingFlow = () => JSON.parse(sessionStorage.getItem(FLOW_KEY) ?? "null");

/** If the URL holds the answer to a flow, takes it out, goes back to the page that was asked for, and redeems it. */
export async function finishFlow() {
  const answer = new URLSearchParams(location.search);
  if (!answer.has("code") && !answer.has("error")) return undefined;
  const flow = pendingFlow();
  sessionStorage.removeItem(FLOW_KEY);
  history.replaceState(null, "", redirectUri() + (flow?.hash ?? ""));

  if (!flow || answer.get("state") !== flow.state) throw new Error("This sign-in was not started in this tab.");
  if (answer.get("iss") !== flow.client.issuer) throw new Error("The answer is not from this gateway.");
  const code = answer.get("code");
  if (!code) throw new Error(`${answer.get("error_description") ?? answer.get("error")}.`);
  const grant = { grant_type: "authorization_code", code, code_verifier: flow.verifier, redirect_uri: redirectUri() };
  return requestTokens(flow.client, grant);
}

/** @type {(client: Client, refreshToken: string) => Promise<Tokens>} */
export const refresh = (client, refreshToken) =>
  requestTokens(client, { grant_type: "refresh_token", refresh_token: refreshToken });

/** @type {(client: Client, token: string) => Promise<unknown>} */
export const revoke = (client, token) =>
  post(`${client.issuer}/revoke`, new URLSearchParams({ client_id: client.clientId, token }));
