// The servers, what is wrong with them, markup in their texts, and the page's own empty and failed states.

import assert from "node:assert/strict";
import { browse, fits, hasFocus, job, shows } from "./browser.ts";

await browse([404, 502], async (page) => {
  const [main, link] = [
    page.getByRole("main"),
    (name: string | RegExp) => page.getByRole("link", { name, exact: true }),
  ];
  const hasNoMarkup = async () => assert.equal(await main.locator("img, script, b").count(), 0);

  await shows(main, "3 need attention");
  await shows(page.getByRole("row", { name: /^down/ }), /500.*Down/);
  await shows(page.getByRole("row", { name: /^acme/ }), /https:\/\/mcp.example\/server\/acme.*Healthy/);
  await page.getByRole("img", { name: /^Call rate .* peak 0.2\/s/ }).waitFor();
  await fits(page, "servers");

  await link("5 held back on held").click();
  await shows(main, /Held-back tools \(5\).*getOrder/s);
  await shows(main, /Degraded.*All tools are held back/);
  await shows(main.locator("code"), /^toolgate lock --config \/.+\.yaml$/);
  assert.equal(await link(/^Status/).locator(".tally").innerText(), "5");
  await fits(page, "status");
  await page.goBack();
  await link("down").click();
  await shows(page.getByRole("alert"), /could not be loaded.*500/);
  await page.goBack();

  // By the keyboard alone.
  await link("odd").press("Enter");
  await hasFocus(page.getByRole("heading", { name: "odd" }));
  assert.equal(await page.title(), "odd · toolgate");
  await shows(page.locator(".instructions"), job.markup);
  await link(/^marked/).press("Enter");
  await hasFocus(page.getByRole("heading", { name: "marked" }));
  await shows(page.getByRole("definition"), job.markup);
  // The gateway refuses this argument unless a header repeats it.
  await page.getByLabel("arguments").fill('{"q": "größe"}');
  await page.getByRole("button", { name: "Call" }).press("Enter");
  await shows(page.getByRole("status", { name: "Outcome" }), job.markup);
  await hasNoMarkup();
  await fits(page, "markup");
  await link(/^Status/).press("Enter");
  await shows(main, /Skipped operations \(1\).*<b>Missing/);
  await hasFocus(link(/^Status/));
  await hasNoMarkup();

  await page.getByRole("banner").getByRole("link", { name: "Activity" }).click();
  await shows(page.getByRole("row", { name: /<b>tool<\/b>/ }), job.markup);
  await hasNoMarkup();

  await page.goto(`${job.url}/#/servers/held/activity`);
  await shows(main, "No calls yet");
  await page.goto(`${job.url}/#/servers/nobody`);
  await shows(page.getByRole("alert"), "Not found");

  await page.route("**/api/calls?limit=0", (route) => route.fulfill({ status: 502, body: "Bad gateway" }), {
    times: 1,
  });
  await link("Servers").click();
  await shows(page.getByRole("alert"), "HTTP 502");
  await page.getByRole("button", { name: "Try again" }).click();
  await shows(main, "4 servers");
});
