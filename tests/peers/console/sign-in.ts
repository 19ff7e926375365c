// Signing in to the demo's console through the gateway, staying signed in, and signing out.

import assert from "node:assert/strict";
import { browse, fits, hasFocus, job, shows } from "./browser.ts";

interface Session {
  accessToken: string;
  refreshToken: string;
}

// The gateway's pages have no icon unless there is a logo, which is the 404.
await browse([400, 401, 403, 404, 503], async (page) => {
  const alert = page.getByRole("alert");
  const button = (name: string | RegExp) => page.getByRole("button", { name, exact: true });
  const asked = `${job.url}/#/servers/acme?tool=getOrder`;
  const showsAskedPage = async () => {
    await page.getByRole("heading", { name: "getOrder" }).waitFor();
    assert.equal(page.url(), asked);
  };
  const session = async () =>
    JSON.parse(await page.evaluate(() => sessionStorage.getItem("toolgate-session") ?? "null")) as Session;
  const store = (tokens: Session) =>
    page.evaluate((text) => sessionStorage.setItem("toolgate-session", text), JSON.stringify(tokens));
  const statusWith = async ({ accessToken }: Session) =>
    (await fetch(`${job.url}/api/servers`, { headers: { authorization: `Bearer ${accessToken}` } })).status;
  async function begin() {
    await button("Sign in").click();
    await button("Allow").waitFor();
    return new URL(page.url());
  }

  await page.goto(asked);
  await hasFocus(button("Sign in"));
  await fits(page, "login");

  // The console at an address that is neither loopback nor listed.
  await page.route(
    "**/register",
    (route) => route.continue({ postData: JSON.stringify({ redirect_uris: ["https://console.example/"] }) }),
    { times: 1 },
  );
  await button("Sign in").click();
  await shows(alert, `Add ${job.url}/ to the issuer's login.redirect_uris`);
  await fits(page, "login-unlisted");

  const { origin } = await begin();
  await page.goto(`${job.url}/?code=x&state=other&iss=${origin}`);
  await shows(alert, "not started in this tab");
  const state = (await begin()).searchParams.get("state") ?? "";
  await page.goto(`${job.url}/?code=x&state=${state}&iss=https://other.example`);
  await shows(alert, "not from this gateway");
  await begin();
  await button("Deny").click();
  await shows(alert, "did not allow it");

  await begin();
  await button("Allow").click();
  await button(/^acme-reader/).waitFor();
  await fits(page, "demo-users");
  await button(/^acme-reader/).click();
  await page.getByRole("link", { name: "Back to toolgate console" }).click();
  await shows(alert, "You are not signed in");

  await begin();
  await button("Allow").click();
  await button(/^acme-writer/).click();
  await showsAskedPage();
  await page.reload();
  await showsAskedPage();

  // A token that no longer works is refreshed, and an outage on the way signs nobody out.
  const first = await session();
  await store({ ...first, accessToken: "expired" });
  const outage = { status: 503, headers: { "access-control-allow-origin": "*" }, json: {} };
  await page.route("**/token", (route) => route.fulfill(outage), { times: 1 });
  await page.reload();
  await shows(alert, "HTTP 503");
  await button("Try again").click();
  await showsAskedPage();
  const second = await session();
  assert.notEqual(second.refreshToken, first.refreshToken);
  assert.equal(await statusWith(second), 200);

  await button("Sign out").click();
  await button("Sign in").waitFor();
  assert.equal(await page.evaluate(() => sessionStorage.length + localStorage.length), 0);
  assert.equal(await statusWith(second), 401);
  await store(second);
  await page.reload();
  await shows(alert, "Your sign-in has ended");
});
