// Double clicks, and repeated and held keys. The test that runs this checks what the API was sent.

import type { Locator } from "playwright-core";
import { browse, hasFocus, job, shows } from "./browser.ts";

await browse([], async (page) => {
  const outcome = page.getByRole("status", { name: "Outcome" });
  const button = (name: string) => page.getByRole("button", { name, exact: true });
  const [call, confirm] = [button("Call"), button("Confirm and run")];

  async function prepare(tool: string, typed: object) {
    await page.evaluate((name) => (location.hash = `#/servers/acme?tool=${name}`), tool);
    await page.getByRole("heading", { name: tool }).waitFor();
    await page.getByLabel("arguments").fill(JSON.stringify(typed));
  }
  /** Waits until a button takes presses. */
  const ready = (target: Locator) => target.click({ trial: true });
  /** The second click of a double click, wherever the page has moved `target` to. */
  const secondClick = (target: Locator) => target.dispatchEvent("click", { detail: 2 });

  await page.getByRole("link", { name: "acme", exact: true }).click();
  await page.getByLabel("View as").fill(job.writer);
  await page.keyboard.press("Enter");
  await shows(page.getByRole("main"), "5 tools for this caller");

  await prepare("deleteOrder", { id: 1 });
  await call.dblclick({ delay: 50 });
  await ready(confirm);
  await secondClick(confirm);
  await button("Decline").click();
  await shows(outcome, "Nothing was sent");

  // A second tap counts as a first click. This one lands on the confirmation as soon as that is there.
  await outcome.evaluate((area) => {
    const tap = () => area.querySelector("button")?.click();
    const observer = new MutationObserver(() => area.querySelector("button") && (observer.disconnect(), tap()));
    observer.observe(area, { childList: true });
  });
  await call.click();
  await button("Decline").click();
  await shows(outcome, "Nothing was sent");

  await prepare("deleteOrder", { id: 2 });
  await ready(call);
  await call.focus();
  await page.keyboard.down("Enter");
  await ready(confirm);
  await confirm.focus();
  // The key is still down, so this is a repeat.
  await page.keyboard.down("Enter");
  await page.keyboard.up("Enter");
  await button("Decline").click();
  await shows(outcome, "Nothing was sent");

  await prepare("deleteOrder", { id: 3 });
  await call.click();
  await confirm.dblclick();
  await shows(outcome, "Succeeded");

  for (const key of ["Enter", "Space"]) {
    await prepare("createOrder", { body: { item: key, total: 1 } });
    await ready(call);
    await call.focus();
    await page.keyboard.press(key);
    await shows(outcome, "Succeeded");
    await ready(call);
    await hasFocus(outcome);
    await page.keyboard.press(key);
    await ready(call);
    await secondClick(call);
    await ready(call);
  }
});
