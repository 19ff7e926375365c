//! What a call takes from the interface that it came by.

use std::sync::Arc;

use serde_json::Value;
use toolgate_core::tool::OutputForm;
use toolgate_core::{Arguments, Requester, Tool};

use super::error::HeaderMismatch;
use super::filter::Connection;
use super::questions::Answers;
use crate::telemetry::trace::Trace;

/// A call as the client made it.
pub struct ToolCall {
    pub name: String,
    pub arguments: Arguments,
    /// The trace that the request came with.
    pub trace: Option<Trace>,
}

/// The client that waits for a call. Most calls need little of this, so each part is worked out when it is asked for.
pub trait Client: Sync {
    /// Checks the arguments as they were sent against the headers that repeat them, where the transport has such.
    fn check_mirrored(&self, _tool: &Tool, _arguments: &Arguments) -> Result<(), HeaderMismatch> {
        Ok(())
    }

    fn output_form(&self) -> OutputForm;

    /// As the client declared them. Null for one that cannot be asked anything.
    fn capabilities(&self) -> Value;

    fn answering(&self) -> Answering;

    /// What the request carries from an earlier round.
    fn answers(&self) -> Answers;

    /// What a handler is told of the request. The call adds the caller, the answers and the way back to the client.
    fn requester(&self) -> Requester;

    /// `None` where the client can be sent nothing but the answer.
    fn connection(&self) -> Option<Arc<dyn Connection>>;
}

/// How a client answers questions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answering {
    /// It gets them as its result, and sends its request again with the answers.
    ByRetry,
    /// It is asked on its connection, while its request waits.
    OnConnection,
}
