// Runs a real agent with a scripted model. It takes a `Job`, and prints what the model was handed for each call.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { text } from "node:stream/consumers";

import type { Job } from "./agent.ts";
import { claude } from "./claude.ts";
import { codex } from "./codex.ts";
import { installed, listen, sandbox } from "./sandbox.ts";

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

const model = await listen(createServer((request, response) => void answer(request, response)));
const { words, variables } = agent.command(job, model);
const options = await sandbox(job.home, variables);
const child = spawn(installed(words[0]), words.slice(1), { ...options, stdio: ["ignore", 2, 2] });
const [status] = (await once(child, "exit")) as [number | null];
console.log(JSON.stringify([...handed.values()]));
process.exitCode = status ?? 1;
