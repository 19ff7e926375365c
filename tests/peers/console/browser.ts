// What the console's tests share. Each takes a `Job` as its one argument, and fails by an assertion.
//
// CONSOLE_FROM_DISK=1 serves the page's files from the source folder, so that a change needs no build.
// CONSOLE_SHOTS=<folder> saves screenshots there: light and dark, wide and narrow.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { type Browser, chromium, type Locator, type Page } from "playwright-core";

export interface Job {
  url: string;
  reader: string;
  writer: string;
  operator: string;
  markup: string;
  /** The other origins that a sign-in leads to. */
  sites?: string[];
}

export const job = JSON.parse(process.argv[2]) as Job;

const SIZES = { narrow: { width: 390, height: 844 }, wide: { width: 1280, height: 860 } };
const SOURCES = join(import.meta.dirname, "../../../gateway/src/admin/console");

export function launch(): Promise<Browser> {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath });
}

/** Waits until a part of the page shows `text`. */
export async function shows(part: Locator, text: string | RegExp): Promise<void> {
  await part.filter({ hasText: text }).first().waitFor();
}

export async function hasFocus(part: Locator): Promise<void> {
  await part.and(part.page().locator(":focus")).waitFor();
}

/** Checks that the page fits each size of window without scrolling sideways. */
export async function fits(page: Page, name: string): Promise<void> {
  const folder = process.env.CONSOLE_SHOTS;
  for (const [size, viewport] of Object.entries(SIZES)) {
    await page.setViewportSize(viewport);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is too wide`);
    if (!folder) continue;
    for (const colorScheme of ["dark", "light"] as const) {
      await page.emulateMedia({ colorScheme });
      const path = join(folder, `${name}-${size}-${colorScheme}.png`);
      await page.screenshot({
        path,
        fullPage: true,
        caret: "initial",
        clip: { x: 0, y: 0, ...viewport, height: 1400 },
      });
    }
  }
}

/**
 * Runs `steps` on the console. It fails on an exception or an error in the page, on a violation of its policy, and on
 * a request to another origin. Chromium logs each refusal as an error, so `refusals` lists the statuses to expect.
 */
export async function browse(refusals: number[], steps: (page: Page) => Promise<void>): Promise<void> {
  const browser = await launch();
  const page = await browser.newPage({ viewport: SIZES.wide });
  // A debug build takes long to index a large catalogue.
  page.setDefaultTimeout(60_000);
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(String(error)));
  const origins = [job.url, ...(job.sites ?? [])];
  page.on("request", (request) => origins.some((it) => request.url().startsWith(it)) || faults.push(request.url()));
  page.on("console", (message) => {
    const isExpected = refusals.some((status) => message.text().includes(`responded with a status of ${status}`));
    if (["error", "warning"].includes(message.type()) && !isExpected) faults.push(message.text());
  });
  await page.addInitScript(() =>
    addEventListener("securitypolicyviolation", (it) => console.error(it.violatedDirective)),
  );
  if (process.env.CONSOLE_FROM_DISK) {
    await page.route(/\.(js|css)$/, (route) =>
      route.fulfill({ path: SOURCES + new URL(route.request().url()).pathname }),
    );
  }
  try {
    await page.goto(job.url);
    await steps(page);
    assert.deepEqual(faults, []);
    console.log("{}");
  } catch (error) {
    console.error(faults, page.url(), await page.locator("body").innerText());
    throw error;
  } finally {
    await browser.close();
  }
}
