// The console's own tokens. They are in the tab's session storage, so they outlast a reload and not the tab.

/** @import { Tokens } from "./oauth.js" */
import { Refusal, refresh, revoke } from "./oauth.js";

const KEY = "toolgate-session";

/** @type {Promise<void> | undefined} */
let renewal;

/** @returns {Tokens | null} */
export const currentTokens = () => JSON.parse(sessionStorage.getItem(KEY) ?? "null");

export const isSignedIn = () => currentTokens() !== null;

/** @param {Tokens} tokens */
export const keepTokens = (tokens) => sessionStorage.setItem(KEY, JSON.stringify(tokens));

export const forgetTokens = () => sessionStorage.removeItem(KEY);

/** Forgets the tokens at once, and then has the gateway end their sign-in. */
export async function endSession() {
  const tokens = currentTokens();
  forgetTokens();
  if (tokens?.client) await revoke(tokens.client, tokens.refreshToken ?? tokens.accessToken);
}

/** @param {Tokens} tokens */
async function replace({ client, refreshToken, accessToken }) {
  if (!client || !refreshToken) return;
  try {
    const renewed = await refresh(client, refreshToken);
    // The person may have signed out meanwhile.
    if (currentTokens()?.accessToken === accessToken) keepTokens(renewed);
  } catch (error) {
    // An outage is shown as one, and signs nobody out.
    if (!(error instanceof Refusal)) throw error;
  }
}

/**
 * Returns whether there is now a newer token than the one that was refused. Requests share one refresh.
 * @param {Tokens} refused
 */
export async function renew(refused) {
  if (currentTokens()?.accessToken === refused.accessToken) {
    await (renewal ??= replace(refused).finally(() => (renewal = undefined)));
  }
  return isSignedIn() && currentTokens()?.accessToken !== refused.accessToken;
}
