// API keys: their list, making one and revoking one.

/** @import { Changed, Key } from "./types.js" */
import { html } from "../dom.js";
import { isJsonObject } from "../format.js";
import { parseExact } from "../json.js";
import { parameter } from "../route.js";
import { badge, button, card, copyable, empty, message, pageHeading, prose, table } from "../widgets.js";
import * as api from "./api.js";
import { askTo, showOnce } from "./dialog.js";
import { field, FieldFault, input, select, VERBATIM } from "./form.js";
import { day, pagedList, textFilter, toolbar } from "./list.js";

/** @type {[string, string][]} */
const LIFETIMES = [
  ["1d", "In a day"],
  ["30d", "In 30 days"],
  ["90d", "In 90 days"],
  ["365d", "In a year"],
  ["", "Never"],
];

/** @param {Changed} changed */
function askToMake(changed) {
  const server = input("server", { required: true, value: parameter("server") });
  const subject = input("subject", { required: true });
  const claims = html("textarea", { name: "claims", placeholder: '{"scope": "orders:read"}', ...VERBATIM });
  const expires = select("expires", LIFETIMES, "90d");
  askTo("Make an API key", {
    action: "Make key",
    kind: "primary",
    body: [
      field("Server", server, "The id of a server or tenant with `api_keys: true`."),
      field("Subject", subject, "Who the caller is, for rules, limits and the audit log."),
      field("Claims", claims, "A JSON object. `scope` holds the key's scopes."),
      field("Expires", expires),
    ],
    async make() {
      const typed = claims.value.trim() || "{}";
      if (!isJsonObject(typed)) throw new FieldFault("claims", "This is not a JSON object.");
      const wanted = { server: server.value.trim(), subject: subject.value.trim(), claims: parseExact(typed) };
      const made = await api.createKey({ ...wanted, expires: expires.value || undefined });
      const advice = `It lets \`${made.subject}\` call \`${made.server}\`, as a bearer token. It cannot be shown again.`;
      showOnce("Copy the key now", message(advice), copyable(made.key));
      void changed(`A key was made for ${made.subject}.`);
    },
    ifUnanswered: "A key that was made cannot be shown again. Look for it in the list, and revoke it before you make another.",
  });
}

/**
 * @param {Key} key
 * @param {Changed} changed
 */
function askToRevoke(key, changed) {
  askTo(`Revoke this key of ${key.subject}?`, {
    action: "Revoke key",
    kind: "danger",
    body: [message(`The key \`${key.id}\` will no longer open \`${key.server}\`.`), prose("This cannot be undone.")],
    make: () => api.revokeKey(key).then(() => changed(`The key of ${key.subject} was revoked.`)),
    ifUnanswered: "It is safe to try again. If the key was revoked, you are told that there is none.",
  });
}

/** @param {Key} key */
function expiry({ expires_at }) {
  if (!expires_at) return "Never";
  return Date.parse(expires_at) <= Date.now() ? badge("warn", "Expired") : day(expires_at);
}

/** @param {Key} key */
const holder = ({ subject, server, id }) =>
  html("div", { class: "named" }, html("strong", {}, subject), html("code", { class: "muted" }, `${server} · ${id}`));

/**
 * @param {Key[]} keys
 * @param {Changed} changed
 */
function keyTable(keys, changed) {
  if (keys.length === 0) return empty("No keys here", "A key lets a program call one server without a sign-in.");
  const revoke = (/** @type {Key} */ key) => {
    const label = `Revoke the key ${key.id} of ${key.subject}`;
    return button("Revoke", () => askToRevoke(key, changed), { id: `revoke-${key.id}`, class: "small", "aria-label": label });
  };
  return table(keys, [
    { title: "Subject, server and id", cell: holder },
    { title: "Claims", cell: (it) => html("code", { class: "summary" }, JSON.stringify(it.claims)), class: "wide" },
    { title: "Made by", cell: (it) => it.created_by ?? "–", class: "wide" },
    { title: "Made", cell: (it) => day(it.created_at), class: "time muted wide" },
    { title: "Expires", cell: expiry, class: "time" },
    { title: "Action", cell: revoke, class: "number" },
  ]);
}

export async function keysPage() {
  const load = (/** @type {string=} */ cursor) => api.keys({ server: parameter("server"), subject: parameter("subject"), cursor });
  const list = await pagedList("keys", load, keyTable);
  const make = button("Make a key", () => askToMake(list.changed), { id: "make-key", class: "primary" });
  const filters = toolbar(textFilter("server", "Server id"), textFilter("subject", "Exact subject"));
  return [pageHeading("API keys", toolbar(make)), list.news, card("Keys", filters, list.element)];
}
