//! The error codes of JSON-RPC and of MCP.

use std::ops::RangeInclusive;

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
pub const INTERNAL_ERROR: i64 = -32603;

/// The first of the codes that JSON-RPC leaves to a server. Many use it for any failure.
pub const SERVER_ERROR: i64 = -32000;
/// No revision defines it, but the official SDKs answer so for a session that they do not know.
pub const SESSION_NOT_FOUND: i64 = -32001;
/// Before 2026-07-28, which uses [`INVALID_PARAMS`] instead.
pub const RESOURCE_NOT_FOUND: i64 = -32002;

/// The codes that 2026-07-28 reserves for the protocol.
pub const RESERVED_BY_MCP: RangeInclusive<i64> = -32099..=-32020;
pub const HEADER_MISMATCH: i64 = -32020;
pub const MISSING_CAPABILITY: i64 = -32021;
pub const UNSUPPORTED_VERSION: i64 = -32022;
/// Only in 2025-11-25.
pub const URL_ELICITATION_REQUIRED: i64 = -32042;
