// What the client programs share. Each takes a `Job` as its one argument, and prints a report as JSON.

export interface Call {
  name: string;
  arguments?: Record<string, unknown>;
}

export interface Job {
  /** One that ends in `/sse` is reached over HTTP+SSE. */
  url: string;
  /** In place of `url`: a program and its arguments, to be reached over stdio. */
  command?: string[];
  /** Where answers to the server's questions are sent, as a load balancer might. */
  answersTo?: string;
  /** Whether the client can be asked, and then agrees. */
  confirms?: boolean;
  token?: string;
  /** `modern` probes with `server/discover`. The default, `legacy`, opens with `initialize`. */
  era?: "modern" | "legacy";
  calls?: Call[];
}

interface Connected {
  getInstructions(): string | undefined;
  listTools(): Promise<{ tools: unknown[] }>;
  callTool(call: Call): Promise<unknown>;
  close(): Promise<void>;
}

export const job = JSON.parse(process.argv[2]) as Job;

export const requestInit: RequestInit = { headers: job.token ? { Authorization: `Bearer ${job.token}` } : {} };

export const capabilities = job.confirms ? { elicitation: {} } : {};

export const child = job.command && {
  command: job.command[0],
  args: job.command.slice(1),
  env: { TOOLGATE_TOKEN: job.token ?? "" },
};

export function balanced(url: string | URL, init?: RequestInit): Promise<Response> {
  const isAnswer = typeof init?.body === "string" && "result" in (JSON.parse(init.body) as object);
  return fetch(isAnswer ? (job.answersTo ?? url) : url, init);
}

let questions = 0;

export function agree() {
  questions += 1;
  return { action: "accept" as const, content: { confirm: true } };
}

/** Lists, then calls. A call that throws has `{thrown, code}` in the place of its result. */
export async function run(client: Connected, revision: string | undefined): Promise<void> {
  const { tools } = await client.listTools();
  const results: unknown[] = [];
  for (const call of job.calls ?? []) {
    const describe = (error: Error & { code?: unknown }) => ({ thrown: error.message, code: error.code });
    results.push(await client.callTool(call).catch(describe));
  }
  console.log(JSON.stringify({ revision, instructions: client.getInstructions(), tools, results, questions }));
  await client.close();
}
