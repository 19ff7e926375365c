// The consent page and each kind of failure page in Chromium, with scripts off.
// The gateway has the servers `orders`, `closed`, which admits nobody, and `stranded`, whose provider is down.

import assert from "node:assert/strict";
import { createServer } from "node:http";

import { listen } from "../agents/sandbox.ts";
import { fits, hasFocus, launch, shows } from "../console/browser.ts";

const { url, brand, hasLogo } = JSON.parse(process.argv[2]) as { url: string; brand: string; hasLogo: boolean };
const callback = `${await listen(createServer((_, response) => response.end("Back")))}/callback`;
const MARKUP = `<img src=x>${"W".repeat(80)}`;

const browser = await launch();
const page = await browser.newPage({ javaScriptEnabled: false });
const faults: string[] = [];
page.on("console", (message) => /Content.Security.Policy/.test(message.text()) && faults.push(message.text()));
page.on("request", (request) => request.url().startsWith("http://127.0.0.1:") || faults.push(request.url()));
const button = (name: string) => page.getByRole("button", { name });

async function begin(server: string, changes: Record<string, string> = {}): Promise<void> {
  const query = new URLSearchParams({
    response_type: "code",
    client_id: "https://claude.ai/oauth/claude-code-client-metadata",
    redirect_uri: callback,
    code_challenge: "c".repeat(43),
    code_challenge_method: "S256",
    resource: `${url}/server/${server}`,
    ...changes,
  });
  await page.goto(`${url}/authorize?${query.toString()}`);
}

async function isPage(name: string, title: string, text: string): Promise<void> {
  await shows(page.getByRole("heading"), title);
  await shows(page.getByRole("main"), text);
  await shows(page.getByRole("banner"), brand);
  await fits(page, `${brand}-${name}`);
}

async function toldToClient(name: string): Promise<string | null> {
  await page.waitForURL(`${callback}?*`);
  return new URL(page.url()).searchParams.get(name);
}

async function tabTo(...names: string[]): Promise<void> {
  for (const name of names) {
    await page.keyboard.press("Tab");
    await hasFocus(button(name));
  }
}

try {
  await begin("orders", { scope: "orders:read orders:write offline_access" });
  await isPage("consent", "Allow access?", "Claude Code");
  const areLoaded = (images: HTMLImageElement[]) => images.map((image) => image.naturalWidth > 0);
  assert.deepEqual(await page.locator("header img").evaluateAll(areLoaded), hasLogo ? [true] : []);
  // Nothing has the focus at first, so that a stray key allows nothing.
  await page.keyboard.press("Enter");
  await tabTo("Deny", "Allow");
  await page.keyboard.press("Enter");
  assert.ok(await toldToClient("code"));

  await begin("orders");
  await tabTo("Deny");
  await page.keyboard.press("Space");
  assert.equal(await toldToClient("error"), "access_denied");

  const hosted = "https://claude.ai/api/mcp/auth_callback";
  const data = { client_name: MARKUP, redirect_uris: [hosted] };
  const registered = (await (await page.request.post(`${url}/register`, { data })).json()) as { client_id: string };
  await begin("orders", { client_id: registered.client_id, redirect_uri: hosted });
  await isPage("stranger", "Allow access?", "<img src=x>");

  await begin("orders", { client_id: registered.client_id });
  await isPage("refused", "This sign-in cannot go on", "not one of its own addresses");

  await begin("orders");
  await page.context().clearCookies();
  await button("Allow").click();
  await isPage("stale", "This sign-in is no longer valid", "another browser");

  await begin("stranded");
  await button("Allow").click();
  await isPage("outage", "This cannot be done right now", "identity provider");

  await begin("closed");
  await button("Allow").click();
  await isPage("no-access", "You do not have access", "ann@example.com");
  await page.getByRole("link", { name: "Back to Claude Code" }).press("Enter");
  assert.equal(await toldToClient("error"), "access_denied");

  assert.deepEqual(faults, []);
  console.log("{}");
} catch (error) {
  console.error(faults, page.url(), await page.locator("body").innerText());
  throw error;
} finally {
  await browser.close();
}
