// What the tests of the management pages share.

import type { Locator, Page } from "playwright-core";
import { type Job, job as usual } from "../browser.ts";

export const job = usual as Job & {
  /** The gateway's own address, and the upstream's. */
  gateway: string;
  upstream: string;
  /** Tokens for the management API. The outsider lacks its claims. */
  manager: string;
  outsider: string;
};

export const button = (page: Page, name: string | RegExp) => page.getByRole("button", { name, exact: true });
export const link = (page: Page, name: string) => page.getByRole("link", { name, exact: true });
export const field = (page: Page, name: string) => page.locator(".change").getByLabel(name, { exact: true });
export const faultOf = (control: Locator) => control.locator("..").locator(".fault");

/** Asks the management API, as another operator would. */
export async function api(method: string, path: string, body?: string): Promise<string> {
  const headers = { authorization: `Bearer ${job.manager}`, "content-type": "application/json" };
  return (await fetch(`${job.url}/api/${path}`, { method, headers, body })).text();
}

/** The status of a call to `acme` with `token`. */
export async function callWith(token: string): Promise<number> {
  const headers = {
    authorization: `Bearer ${token}`,
    accept: "application/json, text/event-stream",
    "content-type": "application/json",
    "mcp-protocol-version": "2025-06-18",
  };
  const params = { name: "getOrder", arguments: { tenant: "acme", id: 1 } };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
  return (await fetch(`${job.gateway}/server/acme`, { method: "POST", headers, body })).status;
}

/** The methods of the changes that the page sends during `steps`. */
export async function changesDuring(page: Page, steps: () => Promise<void>): Promise<string[]> {
  const methods: string[] = [];
  const note = (request: { method(): string; url(): string }) => {
    if (request.method() !== "GET" && /\/api\/(tenants|keys|blocks)/.test(request.url())) methods.push(request.method());
  };
  page.on("request", note);
  await steps();
  page.off("request", note);
  return methods;
}

/** Holds Enter down on `target`, once its form takes presses. */
export async function holdEnter(target: Locator): Promise<void> {
  const page = target.page();
  await page.locator("[data-guarded][aria-disabled]").waitFor({ state: "detached" });
  await target.focus();
  for (let repeat = 0; repeat < 30; repeat++) await page.keyboard.down("Enter").then(() => page.waitForTimeout(30));
  await page.keyboard.up("Enter");
}

/** The next request to `path` is carried out, and a proxy gives up on its reply. */
export async function loseReply(page: Page, method: string, path: string): Promise<void> {
  let isLost = false;
  await page.route(`**/api/${path}`, async (route) => {
    if (isLost || route.request().method() !== method) return route.fallback();
    isLost = true;
    await route.fetch();
    await route.fulfill({ status: 504, body: "Gateway Timeout" });
  });
}
