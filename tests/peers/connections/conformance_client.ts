// What the conformance suite runs as its client. It hands the scenario's URL and context to the test that listens on
// the port in its first argument. That test starts a gateway and plays the person, and hangs up when it is done.

import { once } from "node:events";
import { connect } from "node:net";

const [port, url] = process.argv.slice(2);
const context: unknown = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const socket = connect(Number(port), "127.0.0.1");
socket.write(`${JSON.stringify({ url, context })}\n`);
await once(socket.resume(), "close");
