// The catalogue, View as, Call and Explain. The test that runs this checks what the API was sent.

import assert from "node:assert/strict";
import { appendFileSync, globSync } from "node:fs";
import { browse, fits, type Job, job as anyJob, shows } from "./browser.ts";

const job = anyJob as Job & { tokens: Record<string, string>; expired: string; folder: string };
const LARGE = "9007199254740993";

await browse([400, 404, 422, 502], async (page) => {
  const [main, pane] = [page.getByRole("main"), page.getByRole("article")];
  const [outcome, typed] = [page.getByRole("status", { name: "Outcome" }), page.getByLabel("these arguments")];
  const button = (name: string) => page.getByRole("button", { name, exact: true });
  const tools = page.locator(".tools a");

  async function visit(server: string, tool = "") {
    await page.evaluate((hash) => (location.hash = hash), `#/servers/${server}?tool=${tool}`);
    await page.getByRole("heading", { name: server, exact: true }).waitFor();
    await shows(main, tool ? "Try it with these arguments" : "Choose a tool");
    if (tool) await page.getByRole("heading", { name: tool }).waitFor();
  }
  async function viewAs(caller: string) {
    if (await button("Clear").isVisible()) await button("Clear").click();
    await page.getByLabel("View as").fill(caller);
    await page.keyboard.press("Enter");
    await button("Clear").waitFor();
  }
  async function run(action: string, text: string, expected: string | RegExp) {
    await typed.fill(text);
    await button(action).click();
    await shows(outcome, expected);
  }

  async function descriptionsAndArguments() {
    await visit("pets", "addPet");
    const description = pane.locator(".markdown").first();
    assert.deepEqual(await description.locator("strong, h4, td, pre").allInnerTexts(), [
      ...["pet", "Notes", "NOTE"],
      ...["cat", "4", "a **literal** line"],
    ]);
    await shows(description, /snake_case_name, or a plain_old_one.*<b>markup<\/b>/s);
    const targets = await description.getByRole("link").evaluateAll((all) => all.map((it) => it.getAttribute("href")));
    assert.deepEqual(targets, ["https://docs.example/pets_(all)", "https://docs.example/cat.png"]);
    assert.equal(await main.locator("img, b").count(), 0);

    await pane.getByText("2 fields").click();
    for (const term of [/^labelstring \| integerrequired/, /^tagsarray of string/, /^mailstringrequired/, /^barks/]) {
      await shows(pane.getByRole("term"), term);
    }
    await shows(pane.getByRole("definition"), /^Where to write/);
    await shows(pane.locator(".limits"), LARGE);
    await pane.getByText("Definition, as a client gets it").click();
    await shows(pane.locator("details pre"), LARGE);
    await pane.getByText("Definition, as a client gets it").click();
    await fits(page, "arguments");

    await viewAs('{"scope": "pets:write"}');
    await button("Explain").click();
    await shows(outcome, new RegExp(`Allowed.*"id": ${LARGE}`, "s"));
    await viewAs('{"scope": "Pets:Write"}');
    await button("Explain").click();
    await shows(outcome, /The spec demands.*Pets:Write is nearly pets:write/);
    assert.doesNotMatch(await outcome.innerText(), /Rules/);
  }

  async function hiddenTools() {
    await visit("shop");
    await viewAs(`{"tenant": ${LARGE}, "groups": ["Finance"]}`);
    await page.getByLabel("Search tools").fill("refund");
    await shows(page.getByRole("status"), /^Best/);
    await page.getByRole("link", { name: /^Hidden/ }).click();
    await shows(main, "hidden from this caller");
    await tools.filter({ hasText: "refundOrder" }).click();
    await run("Explain", '{"id": 2}', /Denied.*allow\[1\].*"Finance" is nearly "finance".*allow\[2\]/s);
    await fits(page, "hidden");
    await visit("shop", "getOrder");
    await run("Explain", '{"id": 2}', `/tenants/${LARGE}/orders/2`);

    await visit("shop", "refundOrder");
    await viewAs('{"tenant": "acme", "groups": ["finance"]}');
    await run("Explain", '{"id": 2, "body": {"amount": 900}}', /<= 500 is false.*== 1 is false.*\[1\] at.*\[2\] at/s);
    assert.doesNotMatch(await outcome.innerText(), /last good/);
    await viewAs(job.expired);
    await shows(main, /expired \d+ (days|years) ago/);
  }

  async function writes() {
    await visit("shop", "deleteOrder");
    await viewAs(job.tokens.shop);
    await run("Call", '{"id": 66}', /^The call may have run/);
    await page.route("**/mcp", (route) => route.fetch().then(() => route.fulfill({ status: 502 })), { times: 1 });
    await run("Call", '{"id": 20}', /^The call may have run.*502/);
    await run("Call", '{"id": 99}', /^Waiting for approval/);
    await shows(outcome.getByRole("link"), "/approvals/");
    await fits(page, "approval");

    for (const [action, expected] of Object.entries({ Explain: "Allowed", Call: "Confirmation needed" })) {
      await run(action, '{"id": 1}', expected);
      await typed.fill('{"id": 2}');
      assert.equal(await outcome.textContent(), "");
    }

    // One call an hour is allowed, and a decline is not that one.
    await visit("limited", "deleteOrder");
    await viewAs(job.tokens.limited);
    await run("Call", '{"tenant": "acme", "id": 3}', "Confirmation needed");
    await button("Decline").click();
    await shows(outcome, /^Declined/);
    assert.equal(await outcome.getByRole("alert").count(), 0);
    await button("Call").click();
    await button("Confirm and run").click();
    await shows(outcome, "Succeeded");

    await visit("personal", "getOrder");
    await viewAs(job.tokens.personal);
    await run("Call", '{"tenant": "acme", "id": 3}', /^Waiting for a connection/);
    await shows(outcome.getByRole("link"), "/connect");
  }

  async function upstreamResults() {
    await visit("mcp");
    await viewAs(job.tokens.mcp);
    const results = {
      structured: `"id": ${LARGE}`,
      embedded: "An embedded note",
      broken: /^The upstream reported an error.*The disk is full/,
      upgrade: "Succeeded",
    };
    for (const [tool, expected] of Object.entries(results)) {
      await visit("mcp", tool);
      await run("Call", "{}", expected);
    }
    await viewAs(job.tokens.mcp);
    await shows(tools, "premium");
  }

  async function searchMode() {
    await visit("searched");
    await viewAs(job.tokens.searched);
    assert.deepEqual(await tools.filter({ hasText: "pinned" }).locator(".name").allInnerTexts(), ["getOrder"]);
    await page.getByRole("link", { name: "search_tools" }).click();
    await run("Call", '{"query": "DELETE /tenants/acme/orders/7", "limit": 1}', /Succeeded.*deleteOrder/s);
    await fits(page, "search-mode");
  }

  async function staleLines() {
    await visit("shop", "getOrder");
    for (const file of globSync(`${job.folder}/toolgate-*.yaml`)) appendFileSync(file, "\n}");
    await typed.fill('{"id": 2}');
    do {
      await button("Explain").click();
      await shows(outcome, "Allowed");
    } while (!(await outcome.innerText()).includes("last good configuration"));
  }

  await descriptionsAndArguments();
  await hiddenTools();
  await writes();
  await upstreamResults();
  await searchMode();
  await staleLines();
});
