// Serving on loopback. Each server takes a port, or 0, as its one argument, and prints its URL once it listens.

import { type RequestListener, createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

export const isChild = process.argv[2] === "stdio";

export function serve(listener: RequestListener): void {
  const server = createServer(listener).listen(Number(process.argv[2]), "127.0.0.1", () =>
    console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`),
  );
}

export function serveFetch(handler: { fetch(request: Request): Promise<Response> }): void {
  serve(async (request, response) => {
    const { method, headers } = request;
    const init = { method, headers: headers as Record<string, string>, body: (await text(request)) || undefined };
    const reply = await handler.fetch(new Request(`http://${headers.host}${request.url}`, init));
    response.writeHead(reply.status, Object.fromEntries(reply.headers));
    for await (const chunk of reply.body ?? []) response.write(chunk);
    response.end();
  });
}
