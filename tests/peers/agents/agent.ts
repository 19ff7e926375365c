// What `run.ts` needs to know of an agent.

export interface Call {
  server: string;
  tool: string;
  arguments: Record<string, unknown>;
}

export interface Job {
  agent: "claude" | "codex";
  /** A scratch folder. */
  home: string;
  /** The URL of each MCP server, by its name. */
  servers: Record<string, string>;
  /** The model asks for these, one in each turn. */
  calls: Call[];
}

/** One event of a streamed reply. */
export type ModelEvent = { type: string } & Record<string, unknown>;

export interface Agent {
  /** The path at which the agent asks its model. */
  path: string;
  /** Its program in `node_modules/.bin` with the arguments, and its own variables. */
  command(job: Job, modelUrl: string): { words: string[]; variables: Record<string, string> };
  /** The results of tools that a request hands to the model, by the id of their call. */
  results(request: unknown): [string, unknown][];
  /** A reply that asks for `call` under this id, or else ends the conversation. */
  reply(id: string, call?: Call): ModelEvent[];
}
