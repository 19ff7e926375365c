// Adding a tenant, and replacing its values.

/** @import { Template, Tenant } from "./types.js" */
import { html, swap } from "../dom.js";
import { link, parameter, redraw } from "../route.js";
import { button, empty, notice, pageHeading, prose } from "../widgets.js";
import * as api from "./api.js";
import { changeForm, field, FieldFault, input, select } from "./form.js";
import { goWithNews, tenantLink } from "./tenants.js";
import { valueField } from "./values.js";

/**
 * The choice of a template, and the fields of the chosen one.
 * @param {Template[]} templates
 * @param {Tenant} [earlier]
 */
function definitionFields(templates, earlier) {
  const wanted = earlier?.template ?? parameter("template");
  const choice = select("template", templates.map(({ name }) => [name, name]), wanted);
  const fieldsOf = (/** @type {Template} */ { values }) =>
    values.map((it) => valueField(it, earlier && Object.hasOwn(earlier.values, it.name) ? earlier.values[it.name] : undefined));
  // Each template keeps what was typed for it.
  const fields = new Map(templates.map((it) => [it.name, fieldsOf(it)]));
  const chosen = () => fields.get(choice.value) ?? [];
  const values = html("div", { class: "values" });
  const show = () => swap(values, ...chosen().map((it) => it.element));
  choice.addEventListener("change", show);
  show();
  return {
    elements: [field("Template", choice), values],
    read: () => ({ template: choice.value, values: Object.fromEntries(chosen().map((it) => [it.name, it.read()])) }),
  };
}

/**
 * @param {string} title
 * @param {import("./form.js").Change} change
 * @param {string} back
 */
function formPage(title, change, back) {
  const { form } = changeForm(change, html("a", { class: "button", href: back }, "Cancel"));
  return [pageHeading(title), html("div", { class: "card sheet" }, form)];
}

const noTemplates = () => [
  pageHeading("No templates"),
  empty("A tenant is made from a template", "Add one under “templates” in the configuration."),
];

/** @param {Template[]} templates */
export function addPage(templates) {
  if (templates.length === 0) return noTemplates();
  const [idControl, definition] = [input("id", { required: true }), definitionFields(templates)];
  async function make() {
    const id = idControl.value.trim();
    // A browser would take these for steps in the request's path.
    if (id === "." || id === "..") throw new FieldFault("id", "This cannot be an id.");
    await api.putTenant(id, definition.read()).catch((error) => {
      if (!(error instanceof api.Rejected)) throw error;
      if (error.status === 412) throw new FieldFault("id", "There is a tenant with this id already.");
      throw error.status === 409 ? new FieldFault("id", error.message) : error;
    });
    goWithNews(tenantLink(id), "The tenant was added. Its MCP clients connect to the URL below.");
  }
  const body = [field("Id", idControl, "The last part of the tenant's URL. It cannot be changed."), ...definition.elements];
  const ifUnanswered = "It is safe to try again. If the tenant was added, you are told that its id is taken.";
  return formPage("Add a tenant", { action: "Add tenant", kind: "primary", body, make, ifUnanswered }, link(["manage"]));
}

/**
 * @param {Template[]} templates
 * @param {Tenant} tenant
 */
export function replacePage(templates, tenant) {
  if (templates.length === 0) return noTemplates();
  const definition = definitionFields(templates, tenant);
  const isTemplateGone = !templates.some((it) => it.name === tenant.template);
  const secrets = tenant.secrets.length > 0 ? " No secret is kept, so give each one again." : "";
  /** @type {import("./form.js").Change} */
  const change = {
    action: "Replace values",
    kind: "primary",
    body: [
      prose(`This replaces every value. The tenant keeps its URL and its keys.${secrets}`),
      isTemplateGone && notice("warn", `Its template, ${tenant.template}, is no longer in the configuration`),
      ...definition.elements,
    ],
    async make() {
      await api.putTenant(tenant.id, definition.read(), tenant);
      goWithNews(tenantLink(tenant.id), "The values were replaced.");
    },
    ifUnanswered: "It is safe to try again. If the values were replaced, you are told that the tenant has changed.",
    ifOutdated: html(
      "div",
      { class: "actions" },
      prose("The tenant was changed or deleted after this form was opened."),
      button("Load it again", redraw, { class: "small" }),
    ),
  };
  return formPage(`Replace the values of ${tenant.id}`, change, tenantLink(tenant.id));
}
