// Serving on loopback. Each server takes a port, or 0, as its one argument, and prints its URL once it listens.

import { type RequestListener, createServer } from "node:http";
import type { AddressInfo } from "node:net";

export const isChild = process.argv[2] === "stdio";

export function serve(listener: RequestListener): void {
  const server = createServer(listener).listen(Number(process.argv[2]), "127.0.0.1", () =>
    console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`),
  );
}
