// The upstream that the conformance suite's scenarios need behind the gateway. It speaks 2026-07-28 only, so what the
// suite checks of older revisions is the gateway's own work.

import type { ServerResponse } from "node:http";
import { json } from "node:stream/consumers";

import { type Json, type Params, Refusal, changes, prompts, read, resources, templates, tools } from "./offer.ts";
import { serve } from "./serve.ts";

const KEY = "io.modelcontextprotocol/";
const HINTS = { ttlMs: 60_000, cacheScope: "public" };

function send(response: ServerResponse, message: Json): void {
  if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
  response.write(`data: ${JSON.stringify({ jsonrpc: "2.0", ...message })}\n\n`);
}

function listen(id: unknown, params: Params, response: ServerResponse): void {
  const _meta = { [`${KEY}subscriptionId`]: id };
  const tell = (list: string) => send(response, { method: `notifications/${list}/list_changed`, params: { _meta } });
  const acknowledgement = { notifications: params.notifications, _meta };
  send(response, { method: "notifications/subscriptions/acknowledged", params: acknowledgement });
  changes.on("change", tell);
  response.on("close", () => changes.off("change", tell));
}

function answer(method: string, params: Params, response: ServerResponse): Json {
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

serve(async (request, response) => {
  const { id, method, params } = (await json(request)) as { id: unknown; method: string; params: Params };
  if (method === "subscriptions/listen") return listen(id, params, response);
  try {
    send(response, { id, result: { resultType: "complete", ...answer(method, params, response) } });
    response.end();
  } catch (error) {
    const { code, message, data } = error as Refusal;
    response.writeHead(code === -32021 ? 400 : 200, { "content-type": "application/json" });
    response.end(JSON.stringify({ jsonrpc: "2.0", id, error: { code, message, data } }));
  }
});
