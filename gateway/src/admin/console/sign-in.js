// Signing in to the console and out of it, through the gateway or with a pasted token.

/** @import { Login, Tokens } from "./oauth.js" */
import * as api from "./api.js";
import { forgetCallers, tokenForm } from "./caller.js";
import { html, swap } from "./dom.js";
import { beginFlow, finishFlow } from "./oauth.js";
import { currentTokens, endSession, forgetTokens, keepTokens } from "./session.js";
import { forgetDrafts } from "./trial.js";
import { button, failure, notice, pageHeading, prose } from "./widgets.js";

/**
 * What went wrong on the way to the sign-in page, which shows it until the next attempt.
 * @type {HTMLElement | undefined}
 */
let problem;

function forgetWork() {
  forgetCallers();
  forgetDrafts();
}

/** Takes the answer to a sign-in, if the page was opened with one. */
export async function finishSignIn() {
  try {
    const tokens = await finishFlow();
    if (tokens) keepTokens(tokens);
  } catch (error) {
    if (!currentTokens()) problem = failure("You are not signed in", error);
  }
}

export async function signOut() {
  forgetWork();
  try {
    await endSession();
  } catch (error) {
    problem = failure("This tab is signed out, but its sign-in could not be revoked", error);
  }
}

/**
 * @param {Login} login
 * @param {HTMLElement} problems
 */
function signInButton(login, problems) {
  const begin = () => beginFlow(login).catch((error) => swap(problems, failure("Sign-in cannot start", error)));
  return button("Sign in", begin, { class: "primary", id: "sign-in" });
}

/**
 * @param {Tokens} refused
 * @param {string} refusal
 */
function whatEnded(refused, refusal) {
  if (refused.client) return "Your sign-in has ended";
  return refusal.includes("expired") ? "Your token has expired" : "That token was refused";
}

/** @param {string} refusal Why the last request was turned away. */
export async function signInPage(refusal) {
  const refused = currentTokens();
  if (refused) problem = notice("bad", whatEnded(refused, refusal), prose(refusal));
  forgetTokens();
  forgetWork();
  const login = await api.login();

  const problems = html("div", { class: "problems" }, problem);
  const words = { label: "Console token", placeholder: "eyJ…", action: login ? "Use token" : "Sign in" };
  const form = tokenForm(words, (accessToken) => {
    problem = undefined;
    keepTokens({ accessToken });
  });
  const how = login ? "Sign in with your company account." : "Paste an access token for this console.";
  const advice = html("p", { class: "muted" }, `${how} This tab stays signed in until you sign out or close it.`);
  const isPasting = refused !== null && !refused.client;
  const ways = login
    ? [signInButton(login, problems), html("details", { open: isPasting }, html("summary", {}, "Paste a token"), form)]
    : [form];
  return [html("div", { class: "card sign-in" }, pageHeading("Sign in"), advice, problems, ...ways)];
}
