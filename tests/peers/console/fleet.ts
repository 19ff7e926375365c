// A thousand servers, from tenant-000 to tenant-999, and a long list of held-back tools.

import assert from "node:assert/strict";
import { browse, fits, hasFocus, job, shows } from "./browser.ts";

await browse([], async (page) => {
  const [rows, pager] = [page.locator("tbody tr"), page.getByRole("navigation", { name: "Pages" })];
  const [next, filter] = [pager.getByRole("link", { name: "Next" }), page.getByLabel("Filter servers")];

  await shows(pager, "1–50 of 1,000");
  assert.equal(await rows.count(), 50);
  await next.press("Enter");
  await shows(rows.first(), "tenant-050");
  await hasFocus(next);

  // Back leads to the same row.
  const far = page.getByRole("link", { name: "tenant-090" });
  await far.scrollIntoViewIfNeeded();
  const scrolled = await page.evaluate(() => scrollY);
  await far.click();
  await page.getByRole("link", { name: /^listOrders/ }).waitFor();
  await page.goBack();
  await hasFocus(far);
  assert.ok(scrolled > 0);
  assert.equal(await page.evaluate(() => scrollY), scrolled);

  await filter.pressSequentially("t-99");
  await shows(rows.first(), "tenant-990");
  assert.deepEqual([await rows.count(), await pager.count()], [10, 0]);
  await hasFocus(filter);
  await fits(page, "fleet");

  await page.getByRole("link", { name: "tenant-997" }).click();
  await page.getByRole("link", { name: /^listOrders/ }).waitFor();
  await page.goBack();
  assert.equal(await filter.inputValue(), "t-99");
  await filter.fill("nobody");
  await shows(page.getByRole("main"), "No server matches");
  await page.goBack();
  await shows(pager, "1–50 of 1,000");

  const held_back_tools = Array.from({ length: 10_000 }, (_, index) => `tool_${index}`);
  await page.route("**/api/servers/tenant-000", async (route) => {
    const server = await (await route.fetch()).json();
    await route.fulfill({ json: { ...server, held_back_tools } });
  });
  await page.goto(`${job.url}/#/servers/tenant-000/status`);
  await page.getByRole("button", { name: "Show more" }).click();
  await shows(page.getByRole("main"), "100 of 10,000");
  await page.getByLabel("Filter held-back tools").fill("_9999");
  assert.deepEqual(await page.getByRole("listitem").allTextContents(), ["tool_9999"]);
});
