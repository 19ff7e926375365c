// A conformance fixture with the habits of the suite's reference server:
// - It speaks both eras, and its discovery names only the modern one. It takes any `_meta` outside a session, even
//   an empty one, for the sign of a modern request.
// - The tools of the older scenarios can ask only in a session, and do so on the session's own stream.
//   Their replies have no headers until they are done, as with a server that answers in JSON.
// - It streams `subscriptions/listen` as lines of JSON, and leaves out `resultType` where that is `complete`.

import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import type { ServerResponse } from "node:http";
import { json } from "node:stream/consumers";

import { type Message, answer, listen, respond, send } from "./modern.ts";
import { type Json, type Params, Refusal } from "./offer.ts";
import { serve } from "./serve.ts";

const streams = new Map<unknown, ServerResponse>();
const answers = new EventEmitter();

function sendLine(response: ServerResponse, message: Json): void {
  if (!response.headersSent) response.writeHead(200, { "content-type": "application/json" });
  response.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
}

function answerAlone({ method, params }: Message, response: ServerResponse): Json {
  if (/^test_(sampling|elicitation)/.test(params.name)) throw new Refusal(-32603, "This tool needs a session");
  return answer(method, params, response);
}

async function answerInSession(session: unknown, { method, params }: Message, response: ServerResponse): Promise<Json> {
  if (method === "initialize") {
    response.setHeader("mcp-session-id", randomUUID());
    return { protocolVersion: "2025-11-25", capabilities: { tools: {}, prompts: {}, resources: {}, completions: {} } };
  }
  const result = answer(method, params, response);
  if (!result.inputRequests) return result;
  const stream = streams.get(session);
  if (!stream) throw new Refusal(-32603, "The session has no stream");
  const inputResponses: Params["inputResponses"] = {};
  for (const [key, question] of Object.entries(result.inputRequests as Record<string, Json>)) {
    const id = randomUUID();
    send(stream, { id, ...question });
    [inputResponses[key]] = await once(answers, id);
  }
  return answer(method, { ...params, inputResponses }, response);
}

serve(async (request, response) => {
  const session = request.headers["mcp-session-id"];
  if (request.method === "GET") {
    streams.set(session, response);
    return response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
  }
  if (request.method === "DELETE") return void response.end();

  const message = (await json(request)) as Message;
  const { id, method } = message;
  if (method === undefined) answers.emit(String(id), message.result);
  if (method === undefined || id === undefined) return void response.writeHead(202).end();
  if (method === "subscriptions/listen") return listen(message, response, sendLine);
  const isLegacy = session !== undefined || message.params._meta === undefined;
  await respond(id, response, () =>
    isLegacy ? answerInSession(session, message, response) : answerAlone(message, response),
  );
});
