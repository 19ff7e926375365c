// Servers that load and yet have something wrong: their health, their order, and the filters.

import assert from "node:assert/strict";
import { browse, fits, shows } from "./browser.ts";

await browse([], async (page) => {
  const main = page.getByRole("main");
  const row = (id: string) => page.getByRole("row", { name: new RegExp(`^${id}`) });
  const ids = () => page.locator(".named > :first-child").allTextContents();
  async function choose(filter: RegExp) {
    const link = page.getByRole("navigation", { name: "Show" }).getByRole("link", { name: filter });
    await link.click();
    await link.and(page.locator("[aria-current]")).waitFor();
    return ids();
  }

  await shows(main, "6 need attention");
  await shows(row("keyless"), /every caller gets 503.*issuer lost.*Down/);
  await shows(row("failing"), /circuit breaker is open.*Degraded/);
  await shows(row("toolless"), /serves no tools.*Degraded/);
  await shows(row("unreachable"), /503.*Degraded/);
  const order = await ids();
  assert.deepEqual([order[0], ...order.slice(-3)], ["keyless", "relay", "big", "well"]);
  await fits(page, "faults");

  assert.deepEqual((await choose(/^Not healthy/)).sort(), ["failing", "keyless", "toolless", "unreachable"]);
  assert.deepEqual(await choose(/^Skipped/), ["relay"]);
  await page.getByRole("link", { name: "1 skipped on relay" }).click();
  await shows(main, /Skipped operations \(1\).*"odd"/);
  await page.goBack();
  assert.ok((await choose(/^Warnings/)).includes("big"));
  await page.getByRole("link", { name: "1 warning on big" }).click();
  await shows(main, /Warnings \(1\).*too big for a model/);
  await page.goBack();

  await choose(/^All/);
  await page.getByRole("link", { name: "unreachable", exact: true }).click();
  await page.getByRole("link", { name: /^Status/ }).click();
  await shows(main, /cannot be reached.*Sources/);
  assert.doesNotMatch(await main.innerText(), /was refused|Nothing to review/);
  await fits(page, "outage");

  // Only a cluster has resources. The tests with one check that the API lists them like this.
  await page.route("**/api/servers", async (route) => {
    const list = await (await route.fetch()).json();
    const faults = [{ kind: "not_loaded", health: "down", message: "the server id `well` is taken" }];
    const counts = { tools: null, skipped: null, held_back: null, warning_count: null, calls: null };
    const resource = { id: "team-b/well", url: null, is_turned_away: true, health: "down", faults, ...counts };
    await route.fulfill({ json: { ...list, servers: [resource, ...list.servers] } });
  });
  await page.getByRole("link", { name: "Servers" }).click();
  await shows(row("team-b/well"), /is taken.*Turned away/);
  assert.equal(await row("team-b/well").getByRole("link").count(), 0);
});
