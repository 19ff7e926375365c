// Signing in to the console and to the management API, through the gateway or with a pasted token, and signing out.

/** @import { SignInNeeded } from "./api.js" */
/** @import { Login, Tokens } from "./oauth.js" */
/** @import { Session } from "./session.js" */
import * as api from "./api.js";
import { forgetCallers, tokenForm } from "./caller.js";
import { html, swap } from "./dom.js";
import { beginFlow, finishFlow, pendingFlow } from "./oauth.js";
import { consoleSession, managementSession } from "./session.js";
import { forgetDrafts } from "./trial.js";
import { button, failure, notice, pageHeading, prose } from "./widgets.js";

const CONSOLE_WORDS = {
  title: "Sign in",
  label: "Console token",
  byLogin: "Sign in with your company account.",
  byToken: "Paste an access token for this console.",
};

const MANAGEMENT_WORDS = {
  title: "Sign in to manage",
  label: "Management token",
  byLogin: "Tenants, keys, blocks and usage need a sign-in of their own.",
  byToken: "Paste an access token for the management API. The console's token does not open it.",
};

/**
 * What went wrong on the way to a sign-in page, which shows it until the next attempt.
 * @type {Map<Session, HTMLElement>}
 */
const problems = new Map();

function forgetWork() {
  forgetCallers();
  forgetDrafts();
}

/** Takes the answer to a sign-in, if the page was opened with one. */
export async function finishSignIn() {
  const session = pendingFlow()?.session === managementSession.key ? managementSession : consoleSession;
  try {
    const tokens = await finishFlow();
    if (tokens) session.keep(tokens);
  } catch (error) {
    if (!session.tokens) problems.set(session, failure("You are not signed in", error));
  }
}

export async function signOut() {
  forgetWork();
  const end = (/** @type {Session} */ session) =>
    session.end().catch((error) => {
      problems.set(session, failure("This tab is signed out, but its sign-in could not be revoked", error));
    });
  await Promise.all([end(consoleSession), end(managementSession)]);
}

/**
 * @param {Login} login
 * @param {Session} session
 * @param {HTMLElement} shown Where a failure goes.
 */
function signInButton(login, session, shown) {
  const begin = () => beginFlow(login, session.key).catch((error) => swap(shown, failure("Sign-in cannot start", error)));
  return button("Sign in", begin, { class: "primary", id: "sign-in" });
}

/**
 * @param {Tokens} refused
 * @param {SignInNeeded} refusal
 */
function whatEnded(refused, { session, status, message }) {
  if (session === managementSession && status === 403) return "You may not manage this gateway";
  if (refused.client) return "Your sign-in has ended";
  return message.includes("expired") ? "Your token has expired" : "That token was refused";
}

/** @param {SignInNeeded} refusal Why the last request was turned away. */
export async function signInPage(refusal) {
  const { session } = refusal;
  const [refused, isConsole] = [session.tokens, session === consoleSession];
  if (refused) problems.set(session, notice("bad", whatEnded(refused, refusal), prose(refusal.message)));
  session.forget();
  if (isConsole) {
    // Whoever signs in next may be someone else.
    managementSession.forget();
    forgetWork();
  }
  const ways = await api.waysToSignIn();
  const [login, words] = isConsole ? [ways.login, CONSOLE_WORDS] : [ways.management?.login, MANAGEMENT_WORDS];

  const shown = html("div", { class: "problems" }, problems.get(session));
  const action = login ? "Use token" : "Sign in";
  const form = tokenForm({ label: words.label, placeholder: "eyJ…", action }, (accessToken) => {
    problems.delete(session);
    session.keep({ accessToken });
  });
  const how = login ? words.byLogin : words.byToken;
  const advice = html("p", { class: "muted" }, `${how} This tab stays signed in until you sign out or close it.`);
  const pasting = () => html("details", { open: refused !== null && !refused.client }, html("summary", {}, "Paste a token"), form);
  const choices = login ? [signInButton(login, session, shown), pasting()] : [form];
  const kind = isConsole ? "card sign-in alone" : "card sign-in";
  return [html("div", { class: kind }, pageHeading(words.title), advice, shown, ...choices)];
}
