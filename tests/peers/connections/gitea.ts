// One person, with the official TypeScript client and Chromium: they sign in, connect to Gitea and create issues.
// It prints how each link to connect came.

import assert from "node:assert/strict";
import { createServer } from "node:http";
import { setTimeout } from "node:timers/promises";
import { Client, UrlElicitationRequiredError } from "@modelcontextprotocol/client";

import { listen } from "../agents/sandbox.ts";
import { fits, launch, shows } from "../console/browser.ts";
import { signIn } from "../sign_in/sdk_sign_in.ts";

interface Job {
  url: string;
  era: "modern" | "legacy";
  opensLinks: boolean;
  person: string;
  /** What the person has at Gitea. */
  account: { password: string } | { token: string };
  /** The arguments of each call. */
  issues: Record<string, unknown>[];
  secondsBetween: number;
}

const job = JSON.parse(process.argv[2]) as Job;
const callback = `${await listen(createServer((_, response) => response.end("Back")))}/callback`;
const browser = await launch();
const page = await browser.newPage();
const faults: string[] = [];
page.on("console", (message) => /Content.Security.Policy/.test(message.text()) && faults.push(message.text()));
const allow = () => page.locator("button[name=decision][value=allow]").click();
const links: string[] = [];

async function allowClient(link: URL): Promise<URL> {
  await page.goto(link.href);
  await allow();
  await page.waitForURL(`${callback}?*`);
  return new URL(page.url());
}

async function connect(link: string, cameBy: "elicitation" | "error" | "text"): Promise<void> {
  links.push(cameBy);
  await page.goto(link);
  await fits(page, `connect-${job.person}`);
  if ("token" in job.account) {
    await page.locator("[name=token]").fill(job.account.token);
    await allow();
  } else {
    await allow();
    await page.getByLabel("Username or Email Address").fill(job.person);
    await page.getByLabel("Password").fill(job.account.password);
    await page.getByRole("button", { name: "Sign In", exact: true }).click();
    await page.getByRole("button", { name: "Authorize Application" }).click();
  }
  await shows(page.getByRole("heading"), /connected/i);
}

async function createIssue(client: Client, issue: Record<string, unknown>): Promise<void> {
  const call = () => client.callTool({ name: "issueCreateIssue", arguments: issue });
  let result = await call().catch(async (error: unknown) => {
    if (!(error instanceof UrlElicitationRequiredError)) throw error;
    await connect(error.elicitations[0].url, "error");
    return call();
  });
  if (result.isError) {
    const text = JSON.stringify(result.content);
    await connect(/http:\S+\/connections\/[\w/-]+/.exec(text)?.[0] ?? assert.fail(text), "text");
    result = await call();
  }
  assert.ok(!result.isError, JSON.stringify(result));
}

try {
  await page.context().addCookies([{ name: "person", value: job.person, domain: "127.0.0.1", path: "/" }]);
  const { newTransport } = await signIn(job.url, callback, allowClient);
  const capabilities = job.opensLinks ? { elicitation: { url: {} } } : {};
  const mode = job.era === "modern" ? "auto" : "legacy";
  const client = new Client({ name: "test", version: "1" }, { capabilities, versionNegotiation: { mode } });
  if (job.opensLinks) {
    client.setRequestHandler("elicitation/create", async ({ params }) => {
      assert.ok(params.mode === "url");
      await connect(params.url, "elicitation");
      return { action: "accept" };
    });
  }
  await client.connect(newTransport());
  for (const [index, issue] of job.issues.entries()) {
    if (index > 0) await setTimeout(job.secondsBetween * 1000);
    await createIssue(client, issue);
  }
  await client.close();
  assert.deepEqual(faults, []);
  console.log(JSON.stringify(links));
} catch (error) {
  console.error(faults, page.url(), await page.locator("body").innerText());
  throw error;
} finally {
  await browser.close();
}
