// How the conformance fixtures answer in 2026-07-28.

import type { ServerResponse } from "node:http";

import { type Json, type Params, Refusal, changes, prompts, read, resources, templates, tools } from "./offer.ts";

export type Message = { id: unknown; method: string; params: Params; result?: Json };

const KEY = "io.modelcontextprotocol/";
const HINTS = { ttlMs: 60_000, cacheScope: "public" };

export function send(response: ServerResponse, message: Json): void {
  if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
  response.write(`data: ${JSON.stringify({ jsonrpc: "2.0", ...message })}\n\n`);
}

export function listen({ id, params }: Message, response: ServerResponse, write = send): void {
  const _meta = { [`${KEY}subscriptionId`]: id };
  const tell = (list: string) => write(response, { method: `notifications/${list}/list_changed`, params: { _meta } });
  const acknowledgement = { notifications: params.notifications, _meta };
  write(response, { method: "notifications/subscriptions/acknowledged", params: acknowledgement });
  changes.on("change", tell);
  response.on("close", () => changes.off("change", tell));
}

export function answer(method: string, params: Params, response: ServerResponse): Json {
  const notify = (kind: string, params: Json) => send(response, { method: `notifications/${kind}`, params });
  const entries = (all: typeof tools) =>
    Object.entries(all).map(([name, { definition }]) => ({ name, description: name, ...definition }));
  switch (method) {
    case "server/discover": {
      const list = { listChanged: true };
      const capabilities = { tools: list, prompts: list, resources: { ...list, subscribe: true }, completions: {} };
      return { supportedVersions: ["2026-07-28"], capabilities, ...HINTS };
    }
    case "tools/list":
      return { tools: entries(tools).map((tool) => ({ inputSchema: { type: "object" }, ...tool })), ...HINTS };
    case "prompts/list":
      return { prompts: entries(prompts), ...HINTS };
    case "resources/list":
      return { resources, ...HINTS };
    case "resources/templates/list":
      return { resourceTemplates: templates, ...HINTS };
    case "tools/call":
      return tools[params.name].run(params, notify);
    case "prompts/get":
      return prompts[params.name].run(params, notify);
    case "resources/read":
      return { contents: [read(params.uri)], ...HINTS };
    case "completion/complete":
      return { completion: { values: ["parcel", "parsley"] } };
    default:
      throw new Refusal(-32601, "No such method");
  }
}

/** Sends what `result` returns, or the refusal that it throws. */
export async function respond(id: unknown, response: ServerResponse, result: () => Json | Promise<Json>): Promise<void> {
  try {
    send(response, { id, result: await result() });
    response.end();
  } catch (error) {
    const { code, message, data } = error as Refusal;
    response.writeHead(code === -32021 ? 400 : 200, { "content-type": "application/json" });
    response.end(JSON.stringify({ jsonrpc: "2.0", id, error: { code, message, data } }));
  }
}
