// The operator's tokens. They are in the tab's session storage, so they outlast a reload and not the tab.

/** @import { Tokens } from "./oauth.js" */
import { Refusal, refresh, revoke } from "./oauth.js";

/** A sign-in for one audience. */
export class Session {
  /** @type {Promise<void> | undefined} */
  #renewal;

  /**
   * @param {string} key Its place in the storage.
   * @param {string} realm What the gateway names when it refuses this session's token.
   */
  constructor(key, realm) {
    this.key = key;
    this.realm = realm;
  }

  /** @returns {Tokens | null} */
  get tokens() {
    return JSON.parse(sessionStorage.getItem(this.key) ?? "null");
  }

  /** @param {Tokens} tokens */
  keep(tokens) {
    sessionStorage.setItem(this.key, JSON.stringify(tokens));
  }

  forget() {
    sessionStorage.removeItem(this.key);
  }

  /** Forgets the tokens at once, and then has the gateway end their sign-in. */
  async end() {
    const { tokens } = this;
    this.forget();
    if (tokens?.client) await revoke(tokens.client, tokens.refreshToken ?? tokens.accessToken);
  }

  /**
   * Returns whether there is now a newer token than the one that was refused. Requests share one refresh.
   * @param {Tokens} refused
   */
  async renew(refused) {
    if (this.tokens?.accessToken === refused.accessToken) {
      await (this.#renewal ??= this.#replace(refused).finally(() => (this.#renewal = undefined)));
    }
    return this.tokens !== null && this.tokens.accessToken !== refused.accessToken;
  }

  /** @param {Tokens} tokens */
  async #replace({ client, refreshToken, accessToken }) {
    if (!client || !refreshToken) return;
    try {
      const renewed = await refresh(client, refreshToken);
      // The person may have signed out meanwhile.
      if (this.tokens?.accessToken === accessToken) this.keep(renewed);
    } catch (error) {
      // An outage is shown as one, and signs nobody out.
      if (!(error instanceof Refusal)) throw error;
    }
  }
}

export const consoleSession = new Session("toolgate-session", "toolgate console");
export const managementSession = new Session("toolgate-management", "toolgate management");

export const isSignedIn = () => consoleSession.tokens !== null || managementSession.tokens !== null;
