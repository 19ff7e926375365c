//! The time limit and the panic boundary around a handler that the gateway did not write.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use toolgate_core::settings::Period;
use toolgate_core::{BoxFuture, Call, Handler, Interruption, ToolResult, ToolSet};

/// Any handler from outside the gateway, kept from hanging a call or taking its connection down.
pub struct Guarded {
    pub handler: Arc<dyn Handler>,
    pub timeout: Period,
}

/// Why a handler gave no answer.
#[derive(Debug, thiserror::Error)]
enum HandlerFailure {
    /// The panic's own message may hold a secret, so it is not repeated.
    #[error("failed unexpectedly")]
    Panicked,
    #[error("did not finish within {0}")]
    TimedOut(Period),
}

impl Handler for Guarded {
    fn tools(&self) -> Arc<ToolSet> {
        self.handler.tools()
    }

    fn call<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<ToolResult, Interruption>> {
        Box::pin(async move {
            // The handler is called inside the block, so that a panic before it returns its future is caught too.
            let running = AssertUnwindSafe(async { self.handler.call(call).await }).catch_unwind();
            let timeout = call.timeout.unwrap_or(self.timeout);
            let Ok(finished) = tokio::time::timeout(timeout.0, running).await else {
                return Ok(report(call, HandlerFailure::TimedOut(timeout)));
            };
            match finished {
                Ok(answer) => answer,
                Err(_panic) => Ok(report(call, HandlerFailure::Panicked)),
            }
        })
    }

    fn preview(&self, call: Call<'_>) -> Result<String, String> {
        self.handler.preview(call)
    }

    fn needs_requester(&self) -> bool {
        self.handler.needs_requester()
    }
}

/// Logs the failure for the operator, and returns the result that tells the model.
fn report(call: Call<'_>, failure: HandlerFailure) -> ToolResult {
    tracing::warn!(server = call.server, tool = call.name, "the tool {failure}");
    ToolResult::error(format!("The tool {failure}. Its outcome is unknown."))
}
