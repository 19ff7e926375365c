// What the client programs share. Each takes a `Job` as its one argument, and prints a report as JSON.

export interface Call {
  name: string;
  arguments?: Record<string, unknown>;
}

export interface Job {
  url: string;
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

/** Lists, then calls. A call that throws has `{thrown, code}` in the place of its result. */
export async function run(client: Connected, revision: string | undefined): Promise<void> {
  const { tools } = await client.listTools();
  const results: unknown[] = [];
  for (const call of job.calls ?? []) {
    const describe = (error: Error & { code?: unknown }) => ({ thrown: error.message, code: error.code });
    results.push(await client.callTool(call).catch(describe));
  }
  console.log(JSON.stringify({ revision, instructions: client.getInstructions(), tools, results }));
  await client.close();
}
