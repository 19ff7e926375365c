// Only a token for the management API, with its claims, opens the pages.

import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { fits, shows } from "../browser.ts";
import { job, link } from "./support.ts";

export async function access(page: Page): Promise<void> {
  async function paste(label: string, token: string) {
    await page.getByLabel(label).fill(token);
    await page.keyboard.press("Enter");
  }
  await paste("Console token", job.operator);

  const asked = page.waitForRequest("**/api/templates*");
  await link(page, "Manage").click();
  assert.equal((await asked).headers().authorization, undefined);

  await paste("Management token", job.operator);
  await shows(page.getByRole("alert"), "not meant for");
  await paste("Management token", job.outsider);
  await shows(page.getByRole("alert"), "You may not manage this gateway");
  await fits(page, "manage-refused");
  await paste("Management token", job.manager);
  await shows(page.locator("main"), "No tenants here");
}
