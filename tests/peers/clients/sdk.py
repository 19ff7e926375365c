"""The official Python client, in either era. Its job and its report are as in `job.ts`."""

import asyncio
import json
import sys
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client import Transport
from mcp.client.session import ClientRequestContext
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client


def connection(job: dict[str, Any], http: httpx2.AsyncClient) -> Transport:
    if "command" in job:
        program, *arguments = job["command"]
        variables = {"TOOLGATE_TOKEN": job["token"]}
        return stdio_client(StdioServerParameters(command=program, args=arguments, env=variables))
    if job["url"].endswith("/sse"):
        return sse_client(job["url"], headers={"Authorization": http.headers["Authorization"]})
    return streamable_http_client(job["url"], http_client=http)


async def run(job: dict[str, Any]) -> dict[str, object]:
    questions = 0

    async def agree(context: ClientRequestContext, params: types.ElicitRequestParams) -> types.ElicitResult:
        nonlocal questions
        questions += 1
        return types.ElicitResult(action="accept", content={"confirm": True})

    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {job['token']}"}, trust_env=False) as http,
        Client(
            connection(job, http),
            mode="auto" if job.get("era") == "modern" else "legacy",
            elicitation_callback=agree if job.get("confirms") else None,
        ) as client,
    ):
        tools = (await client.list_tools()).tools
        results = [await client.call_tool(call["name"], call.get("arguments")) for call in job.get("calls", [])]
        return {
            "revision": client.protocol_version,
            "tools": [tool.model_dump(mode="json", by_alias=True) for tool in tools],
            "results": [result.model_dump(mode="json", by_alias=True) for result in results],
            "questions": questions,
        }


print(json.dumps(asyncio.run(run(json.loads(sys.argv[1])))))
