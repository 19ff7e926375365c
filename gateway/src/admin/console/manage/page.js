// The Manage section: its tabs, and which page a path names.

import { html } from "../dom.js";
import { link } from "../route.js";
import { empty, pageHeading } from "../widgets.js";
import * as api from "./api.js";
import { blocksPage } from "./blocks.js";
import { keysPage } from "./keys.js";
import { addPage, replacePage } from "./tenant-form.js";
import { tenantPage, tenantsPage } from "./tenants.js";
import { usagePage } from "./usage.js";

const TABS = { tenants: "Tenants", keys: "API keys", blocks: "Blocks", usage: "Usage" };

/** @param {string} open */
function tabs(open) {
  const tab = (/** @type {[string, string]} */ [name, text]) =>
    html("a", { id: `tab-${name}`, href: link(["manage", name]), "aria-current": name === open && "page" }, text);
  return html("nav", { class: "tabs manage", "aria-label": "Manage" }, ...Object.entries(TABS).map(tab));
}

/** @param {string[]} path What follows `manage`. */
export async function managePage([name = "tenants", id, action]) {
  // This also finds out whether a sign-in is needed.
  const templates = await api.templates();
  async function page() {
    if (name === "add-tenant") return addPage(templates);
    if (name === "tenants" && id && action === "replace") return replacePage(templates, await api.tenant(id));
    if (name === "tenants") return id ? tenantPage(templates, id) : tenantsPage(templates);
    if (name === "keys") return keysPage();
    if (name === "blocks") return blocksPage();
    if (name === "usage") return usagePage();
    return [pageHeading("Not found"), empty("There is no such page")];
  }
  return [tabs(name === "add-tenant" ? "tenants" : name), ...(await page())];
}
