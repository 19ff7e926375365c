// Gives a real client a server's URL and nothing else, and plays the person whose browser it opens.
// It prints what the client printed, and the id under which it signed in.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";

import { installed, listen, sandbox } from "../agents/sandbox.ts";
import { agreeAndReturn } from "./person.ts";

const { client, url, home } = JSON.parse(process.argv[2]) as { client: string; url: string; home: string };

const call = ["--method", "tools/call", "--tool-name", "getOrder", "--tool-arg", "tenant=acme", "id=7"];
const commands: Record<string, string[][]> = {
  claude: [
    [installed("claude"), "mcp", "add", "--transport", "http", "orders", url],
    // It signs in only on a terminal, which `script` gives it.
    ["script", "--quiet", "--return", "--command", `'${installed("claude")}' mcp login orders`, "/dev/null"],
  ],
  codex: [[installed("codex"), "--config", `mcp_oauth_credentials_store="file"`, "mcp", "add", "orders", "--url", url]],
  "mcp-remote": [[installed("mcp-remote-client"), url]],
  inspector: [[installed("mcp-inspector"), "--cli", url, "--transport", "http", ...call]],
};

const clientIds: (string | null)[] = [];
const desktop = createServer((request, response) => {
  void text(request).then(async (address) => {
    response.end();
    const page = new URL(address);
    clientIds.push(page.searchParams.get("client_id"));
    await agreeAndReturn(page);
  });
});

const browser = join(home, "xdg-open");
const options = await sandbox(home, {
  BROWSER: browser,
  // Without a terminal, the Inspector opens no browser unless told to. Its usual port may be taken.
  MCP_AUTO_OPEN_ENABLED: "true",
  MCP_OAUTH_CALLBACK_URL: "http://127.0.0.1:0/oauth/callback",
  MCP_INSPECTOR_SECRET_STORE: "memory",
});
const open = `fetch("${await listen(desktop)}", { method: "POST", body: process.argv[2] });`;
writeFileSync(browser, `#!/usr/bin/env node\n${open}\n`, { mode: 0o755 });

let output = "";
for (const [program, ...words] of commands[client]) {
  const child = spawn(program, words, options);
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += String(chunk)));
  const [status] = (await once(child, "exit")) as [number | null];
  assert.equal(status, 0, output);
}
console.log(JSON.stringify({ output, clientIds }));
