// Adding, replacing, deleting and listing tenants.

import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { fits, hasFocus, shows } from "../browser.ts";
import { api, button, callWith, changesDuring, faultOf, field, holdEnter, job, link, loseReply } from "./support.ts";

const SECRET = "the-tenants-secret";
const BEYOND_DOUBLES = "9007199254740993";

const definition = (limit: number) =>
  JSON.stringify({ template: "customer", values: { base_url: job.upstream, api_token: SECRET, refund_limit: limit } });

export async function addTenant(page: Page): Promise<void> {
  const [add, url, limit] = [button(page, "Add tenant"), field(page, "base_url"), field(page, "refund_limit")];
  await link(page, "Add a tenant").click();
  await add.click();
  await hasFocus(field(page, "Id"));
  await shows(faultOf(url), "Fill this in");
  await shows(page.locator(".hint"), job.markup);

  await field(page, "Id").fill("acme");
  await url.fill("https://elsewhere.example");
  await field(page, "api_token").fill(SECRET);
  await limit.fill("many");
  await add.click();
  await shows(faultOf(limit), "not a number");
  await limit.fill(BEYOND_DOUBLES);

  // The refusal puts the focus on a field, where Enter is still held.
  assert.deepEqual(await changesDuring(page, () => holdEnter(limit)), ["PUT"]);
  await shows(faultOf(url), "none of the template's hosts");
  await hasFocus(url);
  await fits(page, "manage-add");

  await url.fill(job.upstream);
  const sent = await changesDuring(page, async () => {
    await add.dblclick();
    await shows(page.getByRole("status"), "The tenant was added");
  });
  assert.deepEqual(sent, ["PUT"]);
  await shows(page.locator(".stored"), BEYOND_DOUBLES);
  assert.ok(!(await page.content()).includes(SECRET));
  await fits(page, "manage-tenant");
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await button(page, "Copy").click();
  await button(page, "Copied").waitFor();
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), "https://mcp.example/server/acme");

  // Trying again after a lost reply overwrites nothing.
  await page.goto(`${job.url}/#/manage/add-tenant`);
  await field(page, "Id").fill("globex");
  await url.fill(job.upstream);
  await field(page, "api_token").fill(SECRET);
  await loseReply(page, "PUT", "tenants/globex");
  await page.keyboard.press("Enter");
  await shows(page.locator(".said"), "The change may have been made");
  await add.click();
  await shows(faultOf(field(page, "Id")), "There is a tenant with this id already");
}

export async function replaceTenant(page: Page): Promise<void> {
  await page.goto(`${job.url}/#/manage/tenants/acme`);
  await link(page, "Replace values").click();
  await button(page, "Replace values").waitFor();
  assert.equal(await field(page, "refund_limit").inputValue(), BEYOND_DOUBLES);
  assert.equal(await field(page, "api_token").inputValue(), "");

  await api("PUT", "tenants/acme", definition(7));
  await field(page, "api_token").fill(SECRET);
  await button(page, "Replace values").click();
  await shows(page.getByRole("alert"), "changed or deleted after this form was opened");
  await fits(page, "manage-replace");
  assert.match(await api("GET", "tenants/acme"), /"refund_limit":7\b/);

  await button(page, "Load it again").click();
  await page.getByRole("alert").waitFor({ state: "detached" });
  await field(page, "api_token").fill("the-next-secret");
  await field(page, "refund_limit").fill("");
  await button(page, "Replace values").click();
  await shows(page.locator(".stored"), /refund_limit100the template's default/);
}

export async function deleteTenant(page: Page, key: string): Promise<void> {
  const dialog = page.getByRole("dialog");
  await page.goto(`${job.url}/#/manage/tenants/acme`);
  assert.deepEqual(await changesDuring(page, () => holdEnter(button(page, "Delete"))), []);
  await shows(dialog, "API keys, sign-ins, connections");
  await fits(page, "manage-delete");

  await api("PUT", "tenants/acme", definition(8));
  await button(page, "Delete tenant").click();
  await shows(dialog, "The tenant has changed since it was shown");
  await shows(page.locator(".stored"), "refund_limit8");
  await page.keyboard.press("Escape");
  await hasFocus(button(page, "Delete"));
  assert.equal(await callWith(key), 200);

  const sent = await changesDuring(page, async () => {
    await button(page, "Delete").dblclick();
    await button(page, "Delete tenant").dblclick();
    await shows(page.getByRole("status"), "acme was deleted");
  });
  assert.deepEqual(sent, ["DELETE"]);
  assert.equal(await callWith(key), 404);
}

export async function listTenants(page: Page): Promise<void> {
  for (let index = 10; index < 60; index++) await api("PUT", `tenants/tenant-${index}`, definition(index));
  await page.reload();
  await link(page, "tenant-58").waitFor();
  await fits(page, "manage-tenants");
  await link(page, "Next").click();
  await link(page, "tenant-59").waitFor();
  await page.getByLabel("Open by id").fill("acme");
  await page.keyboard.press("Enter");
  await shows(page.locator("main"), "No tenant has this id");
}
