// The home page in Chromium, with scripts off. Ann has 23 servers, and a client signed in to `orders` and `payroll`.
// `payroll` takes a token of her own.

import assert from "node:assert/strict";
import type { Locator } from "playwright-core";

import { fits, launch, shows } from "../console/browser.ts";

const { url, provider } = JSON.parse(process.argv[2]) as { url: string; provider: string };

const browser = await launch();
const page = await browser.newPage({ javaScriptEnabled: false });
await page.context().addCookies([{ name: "person", value: "ann", url: provider }]);
const faults: string[] = [];
page.on("console", (message) => /Content.Security.Policy/.test(message.text()) && faults.push(message.text()));
page.on("request", (request) => request.url().startsWith("http://127.0.0.1:") || faults.push(request.url()));

async function tabTo(part: Locator): Promise<void> {
  await part.waitFor();
  for (let presses = 0; !(await part.and(page.locator(":focus")).count()); presses++) {
    assert.ok(presses < 60, "the keyboard does not reach it");
    await page.keyboard.press("Tab");
  }
}

async function press(part: Locator): Promise<void> {
  await tabTo(part);
  await page.keyboard.press("Enter");
}

try {
  await page.goto(url);
  await shows(page.getByRole("banner"), "Acme");
  await shows(page.getByRole("main"), "Signed in as ann@example.com");
  await fits(page, "home");
  await press(page.getByRole("link", { name: "Next page" }));
  await shows(page.locator("summary"), "warehouse-19");

  await tabTo(page.getByRole("searchbox"));
  await page.keyboard.type("r\n");
  await press(page.locator("summary", { hasText: "orders" }));
  const command = page.getByText("claude mcp add").filter({ visible: true });
  await command.click();
  const selected = await page.evaluate(() => getSelection()?.toString());
  assert.equal(selected?.trim(), `claude mcp add --transport http orders ${url}/server/orders`);

  await page.goto(url);
  await press(page.getByRole("link", { name: "Connections" }));
  await press(page.getByRole("link", { name: "Connect", exact: true }));
  await page.getByLabel("Token").fill("a-token-of-ann");
  await page.keyboard.press("Enter");
  await shows(page.getByRole("heading"), "Your account is connected");

  await page.goto(`${url}/?search=orders`);
  await shows(page.getByRole("region", { name: "Connections" }), "Connected just now");
  await fits(page, "home-one-server");
  await page.locator("summary").click();
  await fits(page, "home-sections");
  const applications = page.getByRole("region", { name: "Signed-in applications" });
  await press(applications.locator("form", { hasText: "payroll" }).getByRole("button"));
  await shows(page.getByRole("status"), "has lost its access");
  assert.equal(await applications.getByRole("button").count(), 1);

  await press(page.getByRole("button", { name: "Sign out" }));
  await shows(page.getByRole("heading"), "You are signed out");
  await fits(page, "signed-out");
  assert.deepEqual(faults, []);
  console.log("{}");
} finally {
  await browser.close();
}
