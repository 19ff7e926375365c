apiVersion: v2
name: toolgate
description: A multi-tenant MCP gateway for OpenAPI services, with one McpServer resource per tenant
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.27.0-0"
keywords: [mcp, openapi, gateway]
