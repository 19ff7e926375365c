// Runs a real agent with a scripted model. It takes a `Job`, and prints what the model was handed for each call.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";

import type { Job } from "./agent.ts";
import { claude } from "./claude.ts";
import { codex } from "./codex.ts";

/** Shorter than the test's own, so that the agent does not outlive it. */
const TIMEOUT_MS = 110_000;

const job = JSON.parse(process.argv[2]) as Job;
const agent = { claude, codex }[job.agent];
const handed = new Map<string, unknown>();

async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
  const body = await text(request);
  const path = request.url?.split("?")[0];
  if (path?.endsWith("/count_tokens")) {
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ input_tokens: 1 }));
    return;
  }
  if (request.method !== "POST" || path !== agent.path) {
    response.writeHead(404).end();
    return;
  }
  for (const [id, result] of agent.results(JSON.parse(body))) handed.set(id, result);
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const event of agent.reply(`call_${String(handed.size)}`, job.calls.at(handed.size))) {
    response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
  }
  response.end();
}

async function listen(server: Server): Promise<string> {
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${String((server.address() as AddressInfo).port)}`;
}

const model = await listen(createServer((request, response) => void answer(request, response)));
// The agents look for their makers' hosts. Without a listener for it, Node also closes each CONNECT.
const proxy = await listen(createServer((_, response) => response.writeHead(403).end()));

mkdirSync(job.home, { recursive: true });
const { words, variables } = agent.command(job, model);
const env = {
  ...variables,
  HOME: job.home,
  TMPDIR: job.home,
  PATH: `${dirname(process.execPath)}:/usr/bin:/bin`,
  HTTP_PROXY: proxy,
  HTTPS_PROXY: proxy,
  NO_PROXY: "127.0.0.1,localhost",
  AWS_EC2_METADATA_DISABLED: "true",
};
const program = join(import.meta.dirname, "../node_modules/.bin", words[0]);
const child = spawn(program, words.slice(1), { cwd: job.home, env, stdio: ["ignore", 2, 2], timeout: TIMEOUT_MS });
const [status] = (await once(child, "exit")) as [number | null];
console.log(JSON.stringify([...handed.values()]));
process.exitCode = status ?? 1;
