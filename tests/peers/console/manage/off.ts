// Without `management`, nothing leads to its pages.

import assert from "node:assert/strict";
import { browse, shows } from "../browser.ts";
import { job, link } from "./support.ts";

await browse([], async (page) => {
  await link(page, "Activity").waitFor();
  assert.equal(await link(page, "Manage").count(), 0);
  await page.goto(`${job.url}/#/manage/tenants`);
  await shows(page.locator("main"), "There is no such page");
});
