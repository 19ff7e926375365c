//! The spans of one call, and what they say about it when it ends.

use opentelemetry::KeyValue;
use opentelemetry::trace::{Span as _, Status};
use opentelemetry_sdk::trace::Span;

use super::outcome::{FinishedCall, Outcome};

pub(super) const SERVER_ATTRIBUTE: &str = "toolgate.server";

pub(super) struct Spans {
    pub call: Span,
    /// The span for the upstream's part, which lies inside that of the call.
    pub upstream: Option<Span>,
}

impl Spans {
    pub fn end(mut self, call: &FinishedCall<'_>) {
        let status = match call.outcome {
            Outcome::Error => Status::error("the tool's result is an error"),
            _ => Status::Unset,
        };
        if let Some(mut upstream) = self.upstream.take() {
            upstream.set_status(status.clone());
            upstream.set_attribute(KeyValue::new(SERVER_ATTRIBUTE, call.server.to_owned()));
            if let Some(code) = call.upstream_status {
                upstream.set_attribute(KeyValue::new("http.response.status_code", i64::from(code)));
            }
            upstream.end();
        }
        // Only a name that a rule was found for is known to be a tool's, and not something that a caller made up.
        if let Some(tool) = call.tool
            && call.rule.is_some()
        {
            self.call.update_name(format!("tools/call {tool}"));
            self.call.set_attribute(KeyValue::new("gen_ai.tool.name", tool.to_owned()));
        }
        self.call.set_attributes([
            KeyValue::new("mcp.method.name", "tools/call"),
            KeyValue::new(SERVER_ATTRIBUTE, call.server.to_owned()),
            KeyValue::new("toolgate.outcome", call.outcome.as_str()),
        ]);
        self.call.set_status(status);
        self.call.end();
    }
}
