//! The one trait between the gateway and whatever runs its tools.

use std::sync::Arc;

pub use futures_util::future::BoxFuture;
use http::HeaderValue;
use serde_json::Value;

use crate::catalogue::Reserved;
use crate::{Arguments, Caller, Requester, Tool, ToolResult, ToolSet};

/// A source of tools. The gateway authenticates, authorizes, validates, limits and audits around it.
pub trait Handler: Send + Sync + 'static {
    /// The tools as the source has them, before prefixes, selectors and overrides. Return the same set each time.
    fn tools(&self) -> Arc<ToolSet>;

    /// Runs one call. Dropping the future cancels it. A failure that the model should see is an error result.
    fn call<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<ToolResult, Interruption>>;

    /// What [`Handler::call`] would send, with secrets masked, or why it would refuse. Sends nothing.
    fn preview(&self, call: Call<'_>) -> Result<String, String> {
        Ok(format!("{} {}", call.tool.id, call.arguments.as_value()))
    }

    /// Whether calls use [`Call::requester`]. Without it they are cheaper.
    fn needs_requester(&self) -> bool {
        true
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
    pub requester: &'a Requester,
}

/// W3C trace context to pass upstream.
#[derive(Clone, Debug)]
pub struct TraceContext {
    pub parent: HeaderValue,
    pub state: Option<HeaderValue>,
}

/// An answer that is not a result.
#[derive(Clone, Debug)]
pub enum Interruption {
    /// The request is to be sent again with answers. The gateway seals `state` to the caller on its way out.
    InputRequired { requests: Value, state: Option<String> },
    /// A JSON-RPC error.
    Protocol { code: i64, message: String, data: Option<Value> },
}

#[cfg(test)]
impl<'a> Call<'a> {
    /// By an anonymous caller, to a source that reserves no names.
    pub(crate) fn plain(tool: &'a Tool, arguments: &'a Arguments) -> Self {
        static NONE: Reserved = Reserved(Vec::new());
        Self {
            server: "s",
            name: "t",
            tool,
            arguments,
            caller: None,
            trace: None,
            reserved: &NONE,
            requester: Requester::nobody(),
        }
    }
}
