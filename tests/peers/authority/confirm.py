"""The official client accepts one confirmation and declines another. Answers go to the replica that did not ask."""

import asyncio
import json
import sys
from typing import Any, Literal

import httpx2
from mcp import Client, types
from mcp.client.session import ClientRequestContext
from mcp.client.streamable_http import streamable_http_client


async def call(given: dict[str, Any], action: Literal["accept", "decline"]) -> dict[str, object]:
    asking, deciding = given["urls"]
    report: dict[str, object] = {}

    async def balance(request: httpx2.Request) -> None:
        if b"requestState" in request.content:
            request.url = httpx2.URL(deciding)

    async def answer(context: ClientRequestContext, params: types.ElicitRequestParams) -> types.ElicitResult:
        report["question"] = params.message
        return types.ElicitResult(action=action, content={"confirm": True} if action == "accept" else None)

    headers = {"Authorization": f"Bearer {given['token']}"}
    async with (
        httpx2.AsyncClient(headers=headers, event_hooks={"request": [balance]}, trust_env=False) as http,
        Client(streamable_http_client(asking, http_client=http), elicitation_callback=answer) as client,
    ):
        report["is_error"] = (await client.call_tool(given["tool"], given["arguments"])).is_error
    return report


async def main() -> None:
    given = json.loads(sys.argv[1])
    print(json.dumps({"accept": await call(given, "accept"), "decline": await call(given, "decline")}))


asyncio.run(main())
