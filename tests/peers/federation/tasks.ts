// The upstream that the conformance suite's scenarios for tasks need. The tools' names are the ones that they ask for.

import { randomUUID } from "node:crypto";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

import { type Message, listen, respond } from "./modern.ts";
import { type Json, type Params, Refusal } from "./offer.ts";
import { serve } from "./serve.ts";
import { said } from "./tools.ts";

const EXTENSION = "io.modelcontextprotocol/tasks";
const WITH_TASKS = { extensions: { [EXTENSION]: {} } };

type State = { status: string; result?: Json; error?: Json; inputRequests?: Json };
type Task = { fields: Json; state: State };

const tasks = new Map<string, Task>();

const completed = (result: Json): State => ({ status: "completed", result });
const question = (name: string, type: string) => ({
  method: "elicitation/create",
  params: { message: `Give ${name}`, requestedSchema: { type: "object", properties: { [name]: { type } } } },
});

function takesTasks({ _meta }: Params): boolean {
  return EXTENSION in ((_meta["io.modelcontextprotocol/clientCapabilities"].extensions as Json | undefined) ?? {});
}

function end(task: Task, state: State): void {
  if (["working", "input_required"].includes(task.state.status)) task.state = state;
}

function start(params: Params, state: State, ending?: Promise<State>): Json {
  if (!takesTasks(params)) throw new Refusal(-32021, "This needs tasks", { requiredCapabilities: WITH_TASKS });
  const [taskId, createdAt] = [randomUUID(), new Date().toISOString()];
  const task = { fields: { taskId, createdAt, lastUpdatedAt: createdAt, ttlMs: 600_000, pollIntervalMs: 200 }, state };
  tasks.set(taskId, task);
  void ending?.then((last) => end(task, last));
  return { resultType: "task", ...task.fields, status: state.status };
}

const work = (params: Params, ms: number, last: State) => start(params, { status: "working" }, sleep(ms, last));
const ask = (params: Params, inputRequests: Json) => start(params, { status: "input_required", inputRequests });

const tools: Record<string, (params: Params) => Json | Promise<Json>> = {
  greet: (params) => said(`Hello, ${params.arguments.name}!`),
  slow_compute: (params) => {
    const ms = 1000 * Number(params.arguments.seconds ?? 0);
    return takesTasks(params) ? work(params, ms, completed(said("Computed"))) : sleep(ms, said("Computed"));
  },
  failing_job: (params) => work(params, 1000, completed({ ...said("The job failed"), isError: true })),
  protocol_error_job: (params) => work(params, 100, { status: "failed", error: { code: -32603, message: "It broke" } }),
  confirm_delete: (params) => ask(params, { sure: question("confirm", "boolean") }),
  multi_input: (params) => ask(params, { who: question("name", "string"), sure: question("confirm", "boolean") }),
  test_tool_with_task: (params) => {
    const answer = params.inputResponses?.user_name;
    if (!answer) return { resultType: "input_required", inputRequests: { user_name: question("name", "string") } };
    return work(params, 100, completed(said(`Hello, ${JSON.stringify(answer.content)}`)));
  },
};

function answerForTask(method: string, params: Params & { taskId?: string }): Json {
  const task = tasks.get(params.taskId ?? "");
  if (!task) throw new Refusal(-32602, "No such task");
  if (method === "tasks/get") return { ...task.fields, ...task.state };
  if (method === "tasks/cancel") end(task, { status: "cancelled" });
  if (method === "tasks/update" && task.state.inputRequests) {
    const open = Object.entries(task.state.inputRequests).filter(([key]) => !params.inputResponses?.[key]);
    task.state.inputRequests = Object.fromEntries(open);
    if (open.length === 0) end(task, completed(said("Answered")));
  }
  return {};
}

function answer(method: string, params: Params): Json | Promise<Json> {
  if (method === "server/discover") {
    return { supportedVersions: ["2026-07-28"], capabilities: { tools: {}, ...WITH_TASKS } };
  }
  if (method === "tools/list") {
    const inputSchema = { type: "object", additionalProperties: true };
    return { tools: Object.keys(tools).map((name) => ({ name, inputSchema })) };
  }
  if (method === "tools/call") return tools[params.name](params);
  if (method.startsWith("tasks/")) return answerForTask(method, params);
  throw new Refusal(-32601, "No such method");
}

serve(async (request, response) => {
  const message = (await json(request)) as Message;
  const { id, method, params } = message;
  if (method === "subscriptions/listen") return listen(message, response);
  await respond(id, response, async () => ({ resultType: "complete", ...(await answer(method, params)) }));
});
