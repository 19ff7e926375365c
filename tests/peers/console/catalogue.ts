// GitHub's catalogue, as the anonymous server `github`.

import assert from "node:assert/strict";
import { browse, fits, shows } from "./browser.ts";

await browse([], async (page) => {
  const [tools, pager] = [page.locator(".tools a"), page.getByRole("navigation", { name: "Pages" })];
  const pane = page.getByRole("article", { name: "issues_create", exact: true });

  await page.getByRole("link", { name: "github", exact: true }).click();
  await shows(pager, /^1–25 of \d,\d{3}/);
  await pager.getByRole("link", { name: "Next" }).click();
  await shows(pager, /^26–50 /);
  assert.equal(await tools.count(), 25);

  await page.getByLabel("Search tools").fill("GET /repos/{owner}/{repo}/issues");
  await shows(tools.first(), /^issues_list-for-repo/);
  await page.getByLabel("Search tools").fill("create an issue");
  await shows(tools.first(), /^issues_create/);
  await shows(page.getByRole("status"), /^Best \d+ of/);
  await fits(page, "github-search");
  await tools.filter({ has: page.getByText("issues_create", { exact: true }) }).click();
  await shows(pane.getByRole("term"), /^owner.*required/);
  const typed = JSON.parse(await pane.getByLabel("arguments").inputValue());
  assert.deepEqual([Object.keys(typed).sort(), Object.keys(typed.body)], [["body", "owner", "repo"], ["title"]]);

  await pane.getByRole("button", { name: "Explain" }).click();
  await shows(pane.getByRole("status", { name: "Outcome" }), /^Allowed/);

  await pane.getByLabel("arguments").fill('{"owner": "o", "repo": "r", "body": {"title": "Hello"}}');
  await pane.getByRole("button", { name: "Explain" }).click();
  await shows(pane, /POST \S*\/repos\/o\/r\/issues.*Hello/s);
  await fits(page, "github-tool");
  await pane.getByText("Definition, as a client gets it").click();
  await shows(pane.locator("details pre"), '"inputSchema": {');

  await page.goBack();
  await pane.waitFor({ state: "detached" });
  assert.equal(await page.getByLabel("Search tools").inputValue(), "create an issue");
});
