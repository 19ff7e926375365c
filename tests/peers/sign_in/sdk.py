"""The official Python client, from a server's URL to a call."""

import asyncio
import json
import sys
from pathlib import Path

import httpx2
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client


async def call(url: str) -> None:
    browsers: list[asyncio.subprocess.Process] = []

    async def open_url(link: str) -> None:
        browsers.append(await asyncio.create_subprocess_exec("node", Path(__file__).with_name("person.ts"), link))

    auth = BrowserAuth("Python SDK", open_url=open_url, http_client_factory=lambda: httpx2.AsyncClient(trust_env=False))
    async with (
        httpx2.AsyncClient(auth=auth, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        result = await client.call_tool("getOrder", {"tenant": "acme", "id": 7})
    assert not result.is_error, result
    assert [await browser.wait() for browser in browsers] == [0]


asyncio.run(call(json.loads(sys.argv[1])["url"]))
print("{}")
