// Pages follow the gateway without a reload, and say so when they cannot.

import assert from "node:assert/strict";
import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { browse, fits, type Job, job as anyJob, shows } from "./browser.ts";

const job = anyJob as Job & { pid: number; folder: string; expired: string; server: { sources: object[] } };
const mended = join(job.folder, "servers/mended.yaml");

await browse([401], async (page) => {
  const [main, banner] = [page.getByRole("main"), page.locator("#freshness")];
  const link = (name: string) => page.getByRole("link", { name, exact: true });
  const row = (id: string) => page.getByRole("row", { name: new RegExp(`^${id}`) });

  await page.getByLabel("Console token").fill(job.operator);
  await page.keyboard.press("Enter");
  await link("acme copy").click();
  await shows(page.getByRole("alert"), /could not be loaded.*acme copy/);
  await page.reload();
  await shows(page.getByRole("heading"), "acme copy");

  await link("Servers").click();
  await link("mended").click();
  await shows(main, /^mendedDown/);
  writeFileSync(mended, JSON.stringify(job.server));
  await shows(main, /^mendedHealthy.*listOrders/);
  const [source] = job.server.sources;
  writeFileSync(mended, JSON.stringify({ ...job.server, sources: [{ ...source, prefix: "new_" }] }));
  await shows(main, "new_listOrders");
  await link("Status").click();
  await shows(main, "Nothing to review");
  writeFileSync(mended, "{");
  await shows(main, /Stale.*The last change was refused/);

  await link("Servers").click();
  await link("mended").focus();
  await page.keyboard.press("Tab");
  const headers = { authorization: `Bearer ${job.operator}` };
  const { config_file } = await (await fetch(`${job.url}/api/servers/main`, { headers })).json();
  appendFileSync(config_file, "\n}");
  await shows(banner, /Paused while the focus is in the list.*from \d\d:\d\d:\d\d/);
  await shows(row("main"), "Healthy");
  await page.getByLabel("Filter servers").focus();
  await shows(row("main"), "Stale");
  await shows(main, "The last change of the main file was refused");

  process.kill(job.pid, "SIGSTOP");
  try {
    await shows(banner, /The gateway does not answer.*from \d\d:\d\d:\d\d/);
    await fits(page, "stopped");
  } finally {
    process.kill(job.pid, "SIGCONT");
  }
  await banner.filter({ hasText: /./ }).waitFor({ state: "detached" });

  const session = JSON.stringify({ accessToken: job.expired });
  await page.evaluate((text) => sessionStorage.setItem("toolgate-session", text), session);
  await shows(page.getByRole("alert"), "Your token has expired");
  assert.ok(await page.getByLabel("Console token").isVisible());
});
