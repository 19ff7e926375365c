// The upstream that the conformance suite's scenarios need behind the gateway. It speaks 2026-07-28 only, so what the
// suite checks of older revisions is the gateway's own work.

import { json } from "node:stream/consumers";

import { type Message, answer, listen, respond } from "./modern.ts";
import { serve } from "./serve.ts";

serve(async (request, response) => {
  const message = (await json(request)) as Message;
  const { id, method, params } = message;
  if (method === "subscriptions/listen") return listen(message, response);
  await respond(id, response, () => ({ resultType: "complete", ...answer(method, params, response) }));
});
