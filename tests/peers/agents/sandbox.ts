// Keeps another maker's program in a scratch folder, and on this machine.

import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";

/** Shorter than the test's own, so that the program does not outlive it. */
const TIMEOUT_MS = 110_000;

export async function listen(server: Server): Promise<string> {
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${String((server.address() as AddressInfo).port)}`;
}

export function installed(program: string): string {
  return join(import.meta.dirname, "../node_modules/.bin", program);
}

/** The options to spawn it with. */
export async function sandbox(home: string, variables: Record<string, string>) {
  // Agents look for their makers' hosts. Without a listener for it, Node also closes each CONNECT.
  const proxy = await listen(createServer((_, response) => response.writeHead(403).end()));
  mkdirSync(home, { recursive: true });
  const env = {
    ...variables,
    HOME: home,
    TMPDIR: home,
    PATH: `${home}:${dirname(process.execPath)}:/usr/bin:/bin`,
    HTTP_PROXY: proxy,
    HTTPS_PROXY: proxy,
    NO_PROXY: "127.0.0.1,localhost",
    NODE_USE_ENV_PROXY: "1",
    AWS_EC2_METADATA_DISABLED: "true",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    DISABLE_AUTOUPDATER: "1",
  };
  return { cwd: home, env, timeout: TIMEOUT_MS };
}
