// Signing in, viewing as a caller, and having calls explained and made.

import assert from "node:assert/strict";
import { browse, fits, hasFocus, job, shows } from "./browser.ts";

await browse([401, 403, 404, 422], async (page) => {
  const [main, outcome] = [page.getByRole("main"), page.getByRole("status", { name: "Outcome" })];
  const button = (name: string) => page.getByRole("button", { name, exact: true });
  const urls: string[] = [];
  page.on("request", (request) => urls.push(request.url()));
  page.on("framenavigated", (frame) => urls.push(frame.url()));

  async function enter(label: string, text: string) {
    await page.getByLabel(label).fill(text);
    await page.keyboard.press("Enter");
  }
  async function viewAs(text: string, expected: string | RegExp) {
    await button("Clear").click();
    await enter("View as", text);
    await shows(main, expected);
  }
  async function open(tool: string) {
    await page.evaluate((name) => (location.hash = `#/servers/acme?tool=${name}`), tool);
    await page.getByRole("heading", { name: tool }).waitFor();
  }
  async function run(action: string, typed: string, expected: string | RegExp) {
    await page.getByLabel("arguments").fill(typed);
    await button(action).click();
    await shows(outcome, expected);
  }

  await enter("Console token", job.writer);
  await shows(page.getByRole("alert"), "not meant for the console");
  await hasFocus(page.getByLabel("Console token"));
  await fits(page, "sign-in");
  await enter("Console token", job.operator);
  await page.getByRole("link", { name: "held", exact: true }).waitFor();
  await page.evaluate(() => (location.hash = "#/servers/held?tool=getOrder"));
  await shows(page.getByRole("article"), "This tool is held back");
  await page.getByRole("link", { name: "5 held-back tools" }).waitFor();
  await page.goBack();
  await page.getByRole("link", { name: "acme", exact: true }).click();
  await shows(page.getByRole("status"), /^5 tools$/);
  await open("getOrder");
  assert.ok((await button("Call").isDisabled()) && (await button("Explain").isDisabled()));

  await enter("View as", '{"scope": "write", "tenant": "acme"}');
  await shows(main, "3 tools for this caller");
  await run("Explain", '{"id": 7}', /Denied.*scopes: read/);
  assert.ok(await button("Call").isDisabled());

  // A caller's token that is refused does not sign the operator out.
  await viewAs(job.operator, "not meant for this server");
  await run("Explain", '{"id": 7}', "audience failed");
  await run("Call", '{"id": 7}', "Refused with HTTP 401");

  await viewAs(`Bearer ${job.reader}`, /Viewing as user-1.*2 tools for this caller/);
  await run("Explain", '{"id": 7}', /Allowed.*tenant = "acme".*\/tenants\/acme\/orders\/7/s);
  await fits(page, "explain");
  await run("Call", '{"id": ', "must be a JSON object");
  await run("Call", '{"id": "seven"}', /Failed.*id/s);
  await run("Call", '{"id": 9007199254740993}', /Succeeded.*"id": 9007199254740993/s);
  await open("deleteOrder");
  await run("Call", '{"id": 1}', /403.*Scopes needed: .*write/);

  await viewAs(job.writer, "5 tools for this caller");
  await run("Call", '{"id": 1}', /Confirmation needed.*deleteOrder/);
  await fits(page, "confirm");
  await button("Decline").click();
  await shows(outcome, "Nothing was sent");
  await run("Call", '{"id": 2}', "Confirmation needed");
  await button("Confirm and run").click();
  await shows(outcome, "Succeeded");

  await page.getByRole("navigation", { name: "Server" }).getByRole("link", { name: "Activity" }).click();
  await shows(page.getByRole("row").nth(1), /deleteOrder.*ok.*user-1/);
  await fits(page, "activity");

  assert.deepEqual(
    urls.filter((url) => url.includes("eyJ")),
    [],
  );
  // Only the console's own token is stored, and never a caller's.
  const stored = () => page.evaluate(() => [JSON.stringify(sessionStorage), localStorage.length, document.cookie]);
  const session = JSON.stringify({ "toolgate-session": JSON.stringify({ accessToken: job.operator }) });
  assert.deepEqual(await stored(), [session, 0, ""]);
  await button("Sign out").click();
  await page.getByLabel("Console token").waitFor();
  assert.deepEqual(await stored(), ["{}", 0, ""]);
  await enter("Console token", job.operator);
  await page.getByRole("link", { name: /^Tools/ }).click();
  await page.getByLabel("View as").waitFor();
  await page.reload();
  await page.getByLabel("View as").waitFor();
});
