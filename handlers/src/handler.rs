//! The one trait between the gateway and whatever runs its tools.

use std::sync::Arc;

pub use futures_util::future::BoxFuture;
use http::HeaderValue;

use crate::catalogue::Reserved;
use crate::{Arguments, Caller, Tool, ToolResult, ToolSet};

/// A source of tools. The gateway authenticates, authorizes, validates, limits and audits around it.
pub trait Handler: Send + Sync + 'static {
    /// The tools as the source has them, before prefixes, selectors and overrides.
    fn tools(&self) -> Arc<ToolSet>;

    /// Runs one call. Dropping the future cancels it.
    fn call<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, ToolResult>;

    /// What [`Handler::call`] would send, with secrets masked, or why it would refuse. Sends nothing.
    fn preview(&self, call: Call<'_>) -> Result<String, String> {
        Ok(format!("{} {}", call.tool.id, call.arguments.as_value()))
    }
}

/// A call that has passed every check.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub server: &'a str,
    /// The name that the caller used.
    pub name: &'a str,
    /// [`Tool::id`] and [`Tool::index`] are as the handler gave them.
    pub tool: &'a Tool,
    /// Valid, with bound and fixed values filled in.
    pub arguments: &'a Arguments,
    /// Absent on an anonymous server.
    pub caller: Option<&'a Caller>,
    pub trace: Option<&'a TraceContext>,
    /// Names that only the gateway may put on the wire.
    pub reserved: &'a Reserved,
}

/// W3C trace context to pass upstream.
#[derive(Clone, Debug)]
pub struct TraceContext {
    pub parent: HeaderValue,
    pub state: Option<HeaderValue>,
}
