// Keys, blocks and usage, on the tenant `acme`.

import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { fits, hasFocus, shows } from "../browser.ts";
import { button, callWith, changesDuring, faultOf, field, holdEnter, link, loseReply } from "./support.ts";

const CLAIMS = '{"tenant": "acme"}';

async function takeKey(page: Page): Promise<string> {
  const key = await page.getByRole("dialog").locator(".address code").innerText();
  await button(page, "Done").click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
  assert.ok(!(await page.content()).includes(key));
  return key;
}

/** Returns a key of `reports` that works. */
export async function keys(page: Page): Promise<string> {
  async function begin(subject: string, claims: string) {
    await button(page, "Make a key").click();
    await hasFocus(field(page, "Subject"));
    await field(page, "Subject").fill(subject);
    await field(page, "Claims").fill(claims);
  }
  await link(page, "Its keys").click();
  await begin("reports", "[]");
  await button(page, "Make key").click();
  await shows(faultOf(field(page, "Claims")), "not a JSON object");
  await field(page, "Claims").fill('{"tenant": "globex"}');
  await button(page, "Make key").click();
  await shows(page.getByRole("alert"), "would refuse this key");
  await fits(page, "manage-key-form");

  // The held key neither makes a second one nor dismisses the first.
  await field(page, "Claims").fill(CLAIMS);
  assert.deepEqual(await changesDuring(page, () => holdEnter(field(page, "Subject"))), ["POST"]);
  await shows(page.getByRole("dialog"), "Copy the key now");
  await fits(page, "manage-key");
  const key = await takeKey(page);
  await hasFocus(button(page, "Make a key"));
  assert.equal(await callWith(key), 200);

  await begin("lost", CLAIMS);
  await loseReply(page, "POST", "keys");
  await button(page, "Make key").click();
  await shows(page.getByRole("dialog"), /may have been made.*revoke it before you make another/);
  await button(page, "Cancel").click();

  await begin("<b>batch</b>", CLAIMS);
  await button(page, "Make key").dblclick();
  const revoked = await takeKey(page);
  await shows(page.getByRole("row"), "lost");
  assert.equal(await page.locator("tbody tr").count(), 3);
  await fits(page, "manage-keys");
  assert.equal(await callWith(revoked), 200);
  await button(page, /^Revoke .* of <b>batch/).click();
  await button(page, "Revoke key").click();
  await shows(page.getByRole("status"), "The key of <b>batch</b> was revoked");
  assert.equal(await callWith(revoked), 401);
  return key;
}

export async function blocks(page: Page, key: string): Promise<void> {
  await link(page, "Blocks").click();
  await button(page, "Block a caller").press("Enter");
  await page.keyboard.type("crop");
  await page.keyboard.press("Tab");
  await page.keyboard.type("reports");
  await button(page, "Block caller").click();
  await shows(page.getByRole("dialog"), "issuer is named crop");
  await field(page, "Issuer").fill("api-key");
  await holdEnter(field(page, "Issuer"));
  await shows(page.getByRole("row"), "reports");
  await fits(page, "manage-blocks");
  assert.equal(await callWith(key), 403);

  await button(page, "Unblock reports").click();
  await button(page, "Unblock caller").click();
  await shows(page.locator("main"), "No blocks here");
  assert.equal(await callWith(key), 200);
}

export async function usage(page: Page): Promise<void> {
  const ranking = (title: string) => page.locator(".card", { hasText: title }).getByRole("row");
  await link(page, "Usage").click();
  await shows(ranking("By caller"), /^reportsapi-key20$/);
  await shows(ranking("By tool"), /^getOrder30$/);
  await page.getByRole("img", { name: /^Calls over time/ }).locator("rect").first().waitFor();
  await fits(page, "manage-usage");

  await ranking("By server").getByRole("link", { name: "acme" }).click();
  await shows(page.getByRole("heading"), "Usage of acme");
  await page.getByLabel("Period").selectOption("Last 30 days");
  await shows(page.locator(".card"), /Calls by day \(UTC\)3 calls/);
  await page.getByText("Show as a table").click();
  await page.locator(".numbers tbody tr").first().waitFor();
}
