// Verifies a notification with the library of Standard Webhooks, and prints its payload.

import assert from "node:assert/strict";
import { Webhook } from "standardwebhooks";

const { secret, headers, body } = JSON.parse(process.argv[2]) as {
  secret: string;
  headers: Record<string, string>;
  body: string;
};

const webhook = new Webhook(secret);
assert.throws(() => webhook.verify(`${body} `, headers));
console.log(JSON.stringify(webhook.verify(body, headers)));
