// The stored tenants: their list, and the page of one.

/** @import { Template, Tenant } from "./types.js" */
import { html } from "../dom.js";
import { live } from "../live.js";
import { link, parameter } from "../route.js";
import { button, card, copyable, empty, message, notice, pageHeading, prose, region, table } from "../widgets.js";
import * as api from "./api.js";
import { askTo } from "./dialog.js";
import { choiceFilter, day, lookUp, pagedList, toolbar } from "./list.js";
import { asText } from "./values.js";

/** @type {string | undefined} What the next of these pages says of the change that led to it. */
let news;

/** @param {string} id */
export const tenantLink = (id) => link(["manage", "tenants", id]);

/**
 * Back does not return to the form, which has been sent.
 * @param {string} href
 * @param {string} text
 */
export function goWithNews(href, text) {
  news = text;
  location.replace(href);
}

function takeNews() {
  const text = news;
  news = undefined;
  return text && html("div", { role: "status" }, notice("good", text));
}

/** @param {Tenant} tenant */
const name = ({ id, url, problem }) =>
  html(
    "div",
    { class: "named" },
    html("a", { href: tenantLink(id), id: `tenant-${id}` }, id),
    html("code", { class: "muted" }, url),
    problem && html("div", { class: "problem bad" }, message(problem)),
  );

/** @param {Tenant[]} tenants */
function tenantTable(tenants) {
  if (tenants.length === 0) return empty("No tenants here", "Those in files and resources are under Servers.");
  return table(tenants, [
    { title: "Tenant", cell: name },
    { title: "Template", cell: (it) => it.template },
    { title: "Changed", cell: (it) => day(it.updated_at), class: "number muted wide" },
  ]);
}

/** @param {Template[]} templates */
export async function tenantsPage(templates) {
  const template = parameter("template");
  const list = await pagedList("tenants", (cursor) => api.tenants({ template, cursor }), tenantTable);
  const add = html("a", { class: "button primary", href: link(["manage", "add-tenant"], { template }) }, "Add a tenant");
  const choices = templates.map((it) => /** @type {[string, string]} */ ([it.name, it.name]));
  const filters = toolbar(
    choices.length > 1 && choiceFilter("template", "Template", [["", "All templates"], ...choices]),
    lookUp("Open by id", undefined, tenantLink),
  );
  return [pageHeading("Tenants", toolbar(add)), takeNews(), card("Stored tenants", filters, list.element)];
}

/** @param {Tenant} tenant */
function askToDelete(tenant) {
  askTo(`Delete ${tenant.id}?`, {
    action: "Delete tenant",
    kind: "danger",
    body: [
      prose("Its URL stops working. Its values and secrets, API keys, sign-ins, connections, approvals and usage go with it."),
      prose("This cannot be undone, and a later tenant with this id inherits nothing."),
    ],
    async make() {
      await api.deleteTenant(tenant);
      goWithNews(link(["manage", "tenants"]), `${tenant.id} was deleted.`);
    },
    ifUnanswered: "It is safe to try again. If the tenant was deleted, you are told that there is none.",
    ifOutdated: prose("The tenant has changed since it was shown. Cancel, and look at it again."),
  });
}

/**
 * @param {Tenant} tenant
 * @param {Template} [template]
 */
function valueList({ values, secrets }, template) {
  /** @type {(name: string, value: string | false, note?: string) => HTMLElement[]} */
  const row = (name, value, note) => [
    html("dt", {}, name),
    html("dd", {}, value && html("code", {}, value), note && html("span", { class: "muted" }, note)),
  ];
  const unset = template?.values.filter((it) => !it.required && !Object.hasOwn(values, it.name)) ?? [];
  const rows = [
    ...Object.entries(values).flatMap(([name, value]) => row(name, asText(value))),
    ...secrets.flatMap((name) => row(name, false, "A secret, never shown")),
    ...unset.flatMap((it) => row(it.name, asText(it.default), "the template's default")),
  ];
  return rows.length > 0 ? html("dl", { class: "facts stored" }, ...rows) : empty("This tenant has no values");
}

/**
 * @param {Tenant} tenant
 * @param {Template} [template]
 */
function details(tenant, template) {
  const { id } = tenant;
  /** @type {(text: string, href: string) => HTMLElement} */
  const to = (text, href) => html("a", { href, id: `to-${text.replaceAll(" ", "-")}` }, text);
  const replace = to("Replace values", link(["manage", "tenants", id, "replace"]));
  replace.className = "button";
  const remove = button("Delete", () => askToDelete(tenant), { id: "delete", class: "cautious" });
  const heading = pageHeading(id, toolbar(replace, remove));
  const related = html(
    "p",
    { class: "related" },
    to("Health and tools", link(["servers", id])),
    template?.takes_keys && to("Its keys", link(["manage", "keys"], { server: id })),
    to("Its usage", link(["manage", "usage"], { server: id })),
  );
  const origin = html("span", { class: "muted" }, `Template ${tenant.template} · changed `, day(tenant.updated_at));
  return [
    html("div", { class: "identity" }, heading, copyable(tenant.url), related),
    tenant.problem && notice("bad", "It is not served as it is stored", message(tenant.problem)),
    card("Values", origin, valueList(tenant, template)),
  ];
}

/**
 * @param {Template[]} templates
 * @param {string} id
 */
export async function tenantPage(templates, id) {
  const load = () =>
    api.tenant(id).catch((error) => {
      if (error instanceof api.Rejected && error.status === 404) return error.message;
      throw error;
    });
  const part = await region("This tenant could not be shown", load, (found) => {
    if (typeof found === "string") return [pageHeading(id), notice("plain", "This is not a stored tenant", message(found))];
    return details(found, templates.find((it) => it.name === found.template));
  });
  part.element.classList.add("stack");
  return [takeNews(), live(part)];
}
