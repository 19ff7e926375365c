// The tools, prompts and resources of the conformance fixture. Their names are the ones that the scenarios ask for.

import { EventEmitter } from "node:events";

export type Json = Record<string, unknown>;

export interface Params {
  name: string;
  uri: string;
  arguments: Record<string, string>;
  notifications: Json;
  inputResponses?: Record<string, { content?: Json } | undefined>;
  requestState?: string;
  _meta: { progressToken?: unknown; "io.modelcontextprotocol/clientCapabilities": Json };
}

type Run = (params: Params, notify: (kind: string, params: Json) => void) => Json;
type Entry = { run: Run; definition?: Json };

export class Refusal extends Error {
  code: number;
  data?: Json;

  constructor(code: number, message: string, data?: Json) {
    super(message);
    this.code = code;
    this.data = data;
  }
}

export const changes = new EventEmitter();

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";
const STRING = { type: "string" };

const text = (text: string) => ({ type: "text", text });
const image = { type: "image", data: PNG, mimeType: "image/png" };
const embedded = (uri: string) => ({ type: "resource", resource: { uri, mimeType: "text/plain", text: "Enclosed." } });
const said = (words: string) => ({ content: [text(words)] });
const giving = (...content: Json[]): Entry => ({ run: () => ({ content }) });
const messages = (...blocks: Json[]) => ({ messages: blocks.map((content) => ({ role: "user", content })) });
const taking = (properties: Json) => ({ inputSchema: { type: "object", properties } });
const needing = (...names: string[]) => ({ arguments: names.map((name) => ({ name, required: true })) });

const form = (properties: Json, message = "Fill this in") => ({
  method: "elicitation/create",
  params: { message, requestedSchema: { type: "object", properties } },
});
const sample = (prompt: string) => ({
  method: "sampling/createMessage",
  params: { ...messages(text(prompt)), maxTokens: 100 },
});
const ROOTS = { method: "roots/list", params: {} };
const NAME = form({ name: STRING });

/** The result that asks `questions`, unless all of them are answered. */
function ask(params: Params, questions: Json, requestState?: string): Json | undefined {
  const isAnswered = (key: string) => params.inputResponses?.[key] instanceof Object;
  if (Object.keys(questions).every(isAnswered) && params.requestState === requestState) return undefined;
  return { resultType: "input_required", inputRequests: questions, requestState };
}

const asking = (questions: Json, state?: string): Entry => ({
  run: (params) =>
    ask(params, questions, state) ?? said(`${state ? "state-ok: " : ""}${JSON.stringify(params.inputResponses)}`),
});

const logging: Entry = {
  run(_, notify) {
    for (const data of ["begun", "halfway", "done"]) notify("message", { level: "info", data });
    return said("Logged.");
  },
};

const growing = (list: string, all: () => Record<string, Entry>): Entry => ({
  run() {
    all()[`added_${Object.keys(all()).length}`] = giving();
    changes.emit("change", list);
    return said("Changed.");
  },
});

const titled = (...values: string[]) => values.map((value) => ({ const: value, title: value.toUpperCase() }));

export const tools: Record<string, Entry> = {
  test_simple_text: giving(text("Plain words.")),
  test_image_content: giving(image),
  test_audio_content: giving({ type: "audio", data: btoa("RIFF"), mimeType: "audio/wav" }),
  test_embedded_resource: giving(embedded("test://embedded-resource")),
  test_multiple_content_types: giving(text("Three kinds."), image, embedded("test://mixed-content-resource")),
  test_error_handling: { run: () => ({ ...said("This always fails."), isError: true }) },
  test_tool_with_logging: logging,
  test_logging_tool: logging,
  test_tool_with_progress: {
    run({ _meta: { progressToken } }, notify) {
      for (const progress of [0, 50, 100]) notify("progress", { progressToken, progress, total: 100 });
      return said("Finished.");
    },
  },
  test_mirrored: { ...giving(text("Routed.")), definition: taking({ zone: { ...STRING, "x-mcp-header": "Zone" } }) },
  json_schema_2020_12_tool: {
    ...giving(),
    definition: {
      inputSchema: {
        $schema: "https://json-schema.org/draft/2020-12/schema",
        type: "object",
        $defs: { address: { $anchor: "addressDef", type: "object" } },
        properties: { address: { $ref: "#/$defs/address" }, phone: STRING, email: STRING },
        allOf: [{ anyOf: [{ required: ["phone"] }, { required: ["email"] }] }],
        if: { required: ["address"] },
        then: { required: ["phone"] },
        else: { required: ["email"] },
        additionalProperties: false,
      },
    },
  },
  test_missing_capability: {
    run({ _meta }) {
      if (_meta["io.modelcontextprotocol/clientCapabilities"].sampling) return said("The client can sample.");
      throw new Refusal(-32021, "This needs sampling", { requiredCapabilities: { sampling: {} } });
    },
  },
  test_trigger_tool_change: growing("tools", () => tools),
  test_trigger_prompt_change: growing("prompts", () => prompts),
  test_sampling: { ...asking({ reply: sample("Say something") }), definition: taking({ prompt: STRING }) },
  test_elicitation: { ...asking({ who: form({ username: STRING, email: STRING }) }), definition: taking({ message: STRING }) },
  test_elicitation_sep1034_defaults: asking({
    defaults: form({
      name: { ...STRING, default: "John Doe" },
      age: { type: "integer", default: 30 },
      score: { type: "number", default: 95.5 },
      status: { ...STRING, enum: ["active", "inactive", "pending"], default: "active" },
      verified: { type: "boolean", default: true },
    }),
  }),
  test_elicitation_sep1330_enums: asking({
    choices: form({
      untitledSingle: { ...STRING, enum: ["option1", "option2"] },
      titledSingle: { ...STRING, oneOf: titled("value1", "value2") },
      legacyEnum: { ...STRING, enum: ["opt1", "opt2"], enumNames: ["One", "Two"] },
      untitledMulti: { type: "array", items: { ...STRING, enum: ["option1", "option2"] } },
      titledMulti: { type: "array", items: { anyOf: titled("value1", "value2") } },
    }),
  }),
  test_streaming_elicitation: asking({ user_name: NAME }),
  test_input_required_result_elicitation: asking({ user_name: NAME }),
  test_input_required_result_sampling: asking({ capital_question: sample("Name a capital") }),
  test_input_required_result_list_roots: asking({ client_roots: ROOTS }),
  test_input_required_result_request_state: asking({ confirm: form({ ok: { type: "boolean" } }) }, "asked"),
  test_input_required_result_tampered_state: asking({ confirm: form({ ok: { type: "boolean" } }) }, "asked"),
  test_input_required_result_capabilities: asking({ reply: sample("Say something") }),
  test_input_required_result_multiple_inputs: asking(
    { user_name: NAME, greeting: sample("Greet"), client_roots: ROOTS },
    "asked",
  ),
  test_input_required_result_multi_round: {
    run: (params) =>
      (params.requestState === "second" ? undefined : ask(params, { step1: NAME }, "first")) ??
      ask(params, { step2: form({ color: STRING }) }, "second") ??
      said("Both answered."),
  },
};

export const prompts: Record<string, Entry> = {
  test_simple_prompt: { run: () => messages(text("A prompt.")) },
  test_prompt_with_arguments: {
    run: ({ arguments: { arg1, arg2 } }) => messages(text(`Given ${arg1} and ${arg2}`)),
    definition: needing("arg1", "arg2"),
  },
  test_prompt_with_embedded_resource: {
    run: (params) => messages(embedded(params.arguments.resourceUri)),
    definition: needing("resourceUri"),
  },
  test_prompt_with_image: { run: () => messages(image) },
  test_input_required_result_prompt: {
    run: (params) => ask(params, { user_context: form({ context: STRING }) }) ?? messages(text("In context.")),
  },
};

const contents: Record<string, Json> = {
  "test://static-text": { mimeType: "text/plain", text: "Fixed words." },
  "test://static-binary": { mimeType: "image/png", blob: PNG },
  "test://watched-resource": { mimeType: "text/plain", text: "Watched." },
};

export const resources = Object.keys(contents).map((uri) => ({ uri, name: uri, description: uri }));
export const templates = [{ uriTemplate: "test://template/{id}/data", name: "data" }];

export function read(uri: string): Json {
  const id = /^test:\/\/template\/([^/]+)\/data$/.exec(uri)?.[1];
  const found = id ? { mimeType: "application/json", text: JSON.stringify({ id }) } : contents[uri];
  if (!found) throw new Refusal(-32602, "No such resource", { uri });
  return { uri, ...found };
}
