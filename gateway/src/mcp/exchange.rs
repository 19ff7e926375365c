//! What one message or batch is answered from.

use http::{HeaderMap, HeaderName};
use toolgate_core::Revision;

use super::client_channel::Outlet;
use super::envelope::{Message, Method, Request};
use super::session::Session;
use crate::call::CallContext;
use crate::telemetry::Outcome;
use crate::telemetry::trace::Trace;

const TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");
const TRACESTATE: HeaderName = HeaderName::from_static("tracestate");

/// The server and the caller, with what the transport knows of the client.
#[derive(Clone)]
pub struct Exchange {
    pub context: CallContext,
    /// `None` where the transport has no headers to mirror.
    pub headers: Option<HeaderMap>,
    /// The revision of a request that does not state its own.
    pub legacy: Option<Revision>,
    pub session: Option<Session>,
    /// `None` where the client can be sent nothing but the answer.
    pub outlet: Option<Outlet>,
}

impl Exchange {
    /// For a modern request, until the transport says more.
    pub fn new(context: CallContext) -> Self {
        Self { context, headers: None, legacy: None, session: None, outlet: None }
    }

    pub fn header(&self, name: &HeaderName) -> Option<&str> {
        self.headers.as_ref()?.get(name)?.to_str().ok()
    }

    /// The trace in the request's body, or else that in its headers.
    pub(super) fn trace_of(&self, request: &Request) -> Option<Trace> {
        if let Some(parent) = &request.meta.traceparent
            && let Some(trace) = Trace::from_caller(parent, request.meta.tracestate.as_deref())
        {
            return Some(trace);
        }
        Trace::from_caller(self.header(&TRACEPARENT)?, self.header(&TRACESTATE))
    }

    /// Audits the calls among messages that are refused without being looked at.
    pub fn record_refused(&self, messages: &[Message], outcome: Outcome) {
        for message in messages {
            if let Message::Request(request) | Message::Invalid(request, _) = message
                && request.method == Method::CallTool
            {
                self.context.record(request.name.as_deref()).outcome = outcome;
            }
        }
    }
}
