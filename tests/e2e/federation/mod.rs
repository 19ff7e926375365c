//! Other MCP servers as sources, and the official conformance suite through the gateway.
