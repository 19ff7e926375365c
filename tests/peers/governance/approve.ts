// Ann's client, the official one, asks for a refund. She cannot approve it in Chromium, and Carol can.

import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/client";
import type { Page } from "playwright-core";

import { fits, launch, shows } from "../console/browser.ts";
import { signIn } from "../sign_in/sdk_sign_in.ts";

const { url, provider } = JSON.parse(process.argv[2]) as { url: string; provider: string };
const REDIRECT = `${provider}/client`;

const browser = await launch();

async function browserOf(person: string): Promise<Page> {
  const page = await browser.newPage({ javaScriptEnabled: false });
  await page.context().addCookies([{ name: "person", value: person, url: provider }]);
  return page;
}

try {
  const [ann, carol] = [await browserOf("ann"), await browserOf("carol")];
  const { newTransport } = await signIn(`${url}/server/a`, REDIRECT, async (link) => {
    // It has a page of its own, whose last navigation could interrupt the next.
    const consent = await browserOf("ann");
    await consent.goto(link.href);
    const answer = consent.waitForRequest((request) => request.url().startsWith(REDIRECT));
    await consent.getByRole("button", { name: "Allow" }).click();
    return new URL((await answer).url());
  });
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "auto" } });
  await client.connect(newTransport());
  const refund = () =>
    client.callTool({ name: "refundOrder", arguments: { tenant: "acme", id: 7, body: { amount: 900 } } });
  const linkIn = (result: unknown) =>
    /http:[^" ]+\/approvals\/\w+/.exec(JSON.stringify(result))?.[0] ?? assert.fail(JSON.stringify(result));
  const link = linkIn(await refund());
  const long = { tenant: "acme", body: { item: `a\u202eb${"W".repeat(190)}`, total: 3 } };
  const longLink = linkIn(await client.callTool({ name: "createOrder", arguments: long }));

  await ann.goto(link);
  await shows(ann.getByRole("main"), "Someone else must approve it");
  await fits(ann, "approval-own");
  await ann.getByRole("button", { name: "Withdraw" }).evaluate((button) => button.setAttribute("value", "allow"));
  await ann.getByRole("button", { name: "Withdraw" }).click();
  await shows(ann.getByRole("main"), "You made this call");
  assert.equal(linkIn(await refund()), link);

  await carol.goto(longLink);
  await fits(carol, "approval-long");
  await carol.goto(url);
  await fits(carol, "approval-home");
  await carol.locator(".row", { hasText: "refundOrder" }).getByRole("link", { name: "Review" }).click();
  await shows(carol.locator("dl"), /ann@example.com[^]*TypeScript SDK/);
  await shows(carol.locator("pre"), '"amount": 900');
  await fits(carol, "approval");
  await carol.getByLabel("Reason").fill("The invoice matches.");
  await carol.getByRole("button", { name: "Approve" }).click();
  await shows(carol.getByRole("status"), "It runs once");
  await fits(carol, "approval-granted");

  assert.ok(!(await refund()).isError);
  assert.notEqual(linkIn(await refund()), link);
  await carol.reload();
  await shows(carol.getByRole("status"), "has been used");
  await client.close();
  console.log("{}");
} finally {
  await browser.close();
}
