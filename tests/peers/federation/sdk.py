"""An upstream on the official Python SDK. Its one argument is `stdio`, or a port; it prints its URL once it listens."""

import asyncio
import os
import socket
import sys

import uvicorn
from mcp import types
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("python", log_level="WARNING")


@server.tool()
def echo(text: str) -> str:
    return text


@server.tool()
async def stall(context: Context) -> None:
    """Reports the id of this process as its progress, and never finishes."""
    await context.report_progress(os.getpid())
    await asyncio.Event().wait()


@server.tool(annotations=types.ToolAnnotations(read_only_hint=True))
def greet(context: Context) -> str | types.InputRequiredResult:
    answer = (context.input_responses or {}).get("who")
    if isinstance(answer, types.ElicitResult) and answer.content:
        return str(answer.content["name"])
    schema = {"type": "object", "properties": {"name": {"type": "string"}}}
    form = types.ElicitRequestFormParams(message="Who is there?", requested_schema=schema)
    return types.InputRequiredResult(input_requests={"who": types.ElicitRequest(params=form)})


if sys.argv[1] == "stdio":
    server.run()
else:
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="warning")).run([listener])
