// An upstream with an app, on the official ext-apps package.

import { RESOURCE_MIME_TYPE, registerAppResource, registerAppTool } from "@modelcontextprotocol/ext-apps/server";
import { McpServer, createMcpHandler } from "@modelcontextprotocol/server";

import { serveFetch } from "./serve.ts";
import { said } from "./tools.ts";

const resourceUri = "ui://maps/map.html";

function build(): McpServer {
  const server = new McpServer({ name: "maps", version: "1" });
  registerAppTool(server, "show-map", { _meta: { ui: { resourceUri } } }, () => said("shown"));
  registerAppTool(server, "pan-map", { _meta: { ui: { resourceUri, visibility: ["app"] } } }, () => said("panned"));
  const _meta = { ui: { csp: { connectDomains: ["https://tiles.example"] } } };
  registerAppResource(server, "Map", resourceUri, {}, () => ({
    contents: [{ uri: resourceUri, mimeType: RESOURCE_MIME_TYPE, text: "<!doctype html><p>A map", _meta }],
  }));
  return server;
}

serveFetch(createMcpHandler(build));
