// "View as": whom a catalogue is shown for and a call is tried as. It is kept in memory, for each server apart.

/** @import { Caller, Tools } from "./types.js" */
import { html } from "./dom.js";
import { isJsonObject } from "./format.js";
import { parseExact } from "./json.js";
import { redraw } from "./route.js";
import { badge, button } from "./widgets.js";

/** @type {Map<string, Caller>} */
const callers = new Map();

/** @param {string} server */
export const callerOf = (server) => callers.get(server) ?? {};

export const forgetCallers = () => callers.clear();

/**
 * A form with one field for a token. It is no password field, which a browser would offer to store.
 * @param {{label: string, placeholder: string, action: string}} words
 * @param {(token: string) => void} takeToken
 * @param {(claims: unknown) => void} [takeClaims] If given, a JSON object is accepted too.
 */
export function tokenForm({ label, placeholder, action }, takeToken, takeClaims) {
  const field = html("input", {
    id: "token",
    placeholder,
    required: true,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
  });
  const submit = html("button", { id: "token-action", class: "primary" }, action);
  const form = html("form", { class: "token" }, html("label", { for: "token" }, label), field, submit);
  field.addEventListener("input", () => field.setCustomValidity(""));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const text = field.value.trim().replace(/^Bearer\s+/i, "");
    if (takeClaims && isJsonObject(text)) takeClaims(parseExact(text));
    else if (/^[!-z|~]+$/.test(text)) takeToken(text);
    else field.setCustomValidity(takeClaims ? "This is neither a token nor a JSON object." : "This is not a token.");
    if (!field.reportValidity()) return;
    submit.focus();
    redraw();
  });
  return form;
}

/**
 * @param {string} server
 * @param {Tools["caller"]} admitted
 */
export function callerBar(server, admitted) {
  if (!callers.has(server)) {
    const words = { label: "View as", placeholder: 'A token, or claims such as {"scope": "read"}', action: "Apply" };
    return tokenForm(
      words,
      (token) => callers.set(server, { token }),
      (claims) => callers.set(server, { claims }),
    );
  }
  const kind = callerOf(server).token ? "token" : "claims";
  const who = admitted
    ? [html("strong", {}, admitted.subject), html("span", { class: "muted" }, `by ${kind}, from ${admitted.issuer}`)]
    : [badge("bad", `No caller from the ${kind}`)];
  const scopes = admitted?.scopes.map((scope) => html("code", { class: "tally" }, scope)) ?? [];
  const clear = button("Clear", () => callers.delete(server) && redraw(), { id: "token-action" });
  return html(
    "div",
    { class: "token" },
    html("div", { class: "who", role: "status" }, "Viewing as ", ...who, ...scopes),
    clear,
  );
}
