"""FastMCP in front of an OpenAPI service. It checks each token and its scope, and keeps no sessions or access log."""

import json
import sys
from importlib import import_module
from pathlib import Path

import httpx2

# By name, so that the other peers can be checked where FastMCP is not installed.
fastmcp = import_module("fastmcp")
jwt = import_module("fastmcp.server.auth.providers.jwt")


def main() -> None:
    given = json.loads(sys.argv[1])
    fastmcp.FastMCP.from_openapi(
        json.loads(Path(given["spec"]).read_text()),
        client=httpx2.AsyncClient(base_url=given["api"], trust_env=False),
        auth=jwt.JWTVerifier(
            jwks_uri=given["keys"],
            issuer=given["issuer"],
            audience=given["audience"],
            algorithm="ES256",
            required_scopes=["read"],
        ),
    ).run("http", port=given["port"], stateless_http=True, json_response=True, show_banner=False, log_level="error")


main()
