// What the tools of the TypeScript upstreams share.

export const said = (text: string) => ({ content: [{ type: "text" as const, text }] });

export const QUESTION = {
  message: "Who is there?",
  requestedSchema: { type: "object" as const, properties: { name: { type: "string" as const } } },
};

type Token = string | number;
type Progress = { method: "notifications/progress"; params: { progressToken: Token; progress: number } };

/** Reports the id of this process as its progress, and never finishes. */
export async function stall(token: Token | undefined, notify: (progress: Progress) => Promise<void>): Promise<never> {
  await notify({ method: "notifications/progress", params: { progressToken: token ?? 0, progress: process.pid } });
  return new Promise(() => {});
}
