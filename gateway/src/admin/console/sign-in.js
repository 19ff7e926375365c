// The page that asks for the console's own token.

import { isSignedIn, setConsoleToken } from "./api.js";
import { forgetCallers, tokenForm } from "./caller.js";
import { html } from "./dom.js";
import { forgetDrafts } from "./trial.js";
import { notice, pageHeading, prose } from "./widgets.js";

export function signOut() {
  setConsoleToken("");
  forgetCallers();
  forgetDrafts();
}

/** @param {string} refusal Why the last request was turned away. */
export function signInPage(refusal) {
  const wasRefused = isSignedIn();
  signOut();
  const form = tokenForm({ label: "Console token", placeholder: "eyJ…", action: "Sign in" }, setConsoleToken);
  const advice = "Paste an access token for this console. It stays in this tab's memory, until you sign out or reload.";
  const parts = [
    html("p", { class: "muted" }, advice),
    wasRefused && notice("bad", "That token was refused", prose(refusal)),
  ];
  return [html("div", { class: "card sign-in" }, pageHeading("Sign in"), ...parts, form)];
}
