// Runs the conformance suite's `authorization` scenarios, plays the person, and prints the suite's report.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

import { installed, sandbox } from "../agents/sandbox.ts";
import { agreeAndReturn } from "./person.ts";

const job = JSON.parse(process.argv[2]) as { issuer: string; clientId: string; port: number; home: string };

const words = ["authorization", "--url", job.issuer, "--client-id", job.clientId, "--port", String(job.port)];
const options = await sandbox(job.home, {});
const suite = spawn(installed("conformance"), words, { ...options, stdio: ["ignore", "pipe", "inherit"] });
const exit = once(suite, "exit");
let report = "";
for await (const line of createInterface(suite.stdout)) {
  report += `${line}\n`;
  if (line.startsWith(`${job.issuer}/authorize?`)) await agreeAndReturn(new URL(line));
}
assert.equal((await exit)[0], 0, report);
console.log(JSON.stringify(report));
