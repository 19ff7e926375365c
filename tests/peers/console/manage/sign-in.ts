// Signing in to manage the demo through the gateway, which the console's own sign-in does not do.

import assert from "node:assert/strict";
import { browse, fits, shows } from "../browser.ts";
import { button, job, link } from "./support.ts";

await browse([401, 403, 404], async (page) => {
  async function signInAs(user: RegExp) {
    await button(page, "Sign in").click();
    await button(page, "Allow").click();
    await button(page, user).click();
  }
  await signInAs(/^acme-writer/);
  await link(page, "Manage").click();
  await shows(page.getByRole("heading"), "Sign in to manage");
  await page.goto(`${job.url}/#/manage/keys`);

  await signInAs(/^acme-reader/);
  await page.getByRole("link", { name: "Back to toolgate console" }).click();
  await shows(page.getByRole("alert"), "You are not signed in");
  await fits(page, "manage-sign-in");

  await signInAs(/^acme-writer/);
  await shows(page.getByRole("row"), "acme-reader");
  const { accessToken } = JSON.parse(await page.evaluate(() => sessionStorage["toolgate-management"]));
  const status = async () => (await fetch(`${job.url}/api/keys`, { headers: { authorization: `Bearer ${accessToken}` } })).status;
  assert.equal(await status(), 200);

  await button(page, "Sign out").click();
  await button(page, "Sign in").waitFor();
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
  assert.equal(await status(), 401);
});
