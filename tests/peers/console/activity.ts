// `acme` has had one confirmed call, and then `odd` had calls of tool-1 to tool-1010.

import assert from "node:assert/strict";
import { browse, fits, job, shows } from "./browser.ts";

await browse([], async (page) => {
  const [rows, link] = [page.locator("tbody tr"), (name: string) => page.getByRole("link", { name, exact: true })];

  await shows(page.getByRole("row", { name: /^acme/ }).getByRole("cell").last(), /^1$/);
  await page.goto(`${job.url}/#/servers/acme/activity`);
  await shows(rows, /deleteOrder.*ok/);
  assert.equal(await rows.count(), 1);

  await page.goto(`${job.url}/#/servers/odd/activity`);
  await shows(rows.first(), "tool-1010");
  await link("Older").click();
  await shows(rows.first(), "tool-910");
  await shows(rows.last(), "tool-811");
  await fits(page, "activity");
  await link("Newest").click();
  await shows(rows.first(), "tool-1010");

  // It takes ten thousand servers to push out the last call of one.
  await page.route("**/api/calls", (route) => route.fulfill({ json: [] }));
  await page.goto(`${job.url}/#/servers/acme/activity`);
  await shows(page.getByRole("main"), "no longer kept");

  await page.clock.setFixedTime(Date.now() + 48 * 3600 * 1000);
  await page.unroute("**/api/calls");
  await shows(rows.locator("time"), /^[A-Z][a-z]{2} \d+, \d\d:\d\d:\d\d$/);
});
