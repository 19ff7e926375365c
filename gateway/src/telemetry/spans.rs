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
        let error_type = error_type(call);
        if let Some(mut upstream) = self.upstream.take() {
            match (error_type, call.upstream_status) {
                (Some(_), Some(code @ 400..)) => mark_failed(&mut upstream, &code.to_string()),
                (Some(error_type), _) => mark_failed(&mut upstream, error_type),
                (None, _) => {}
            }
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
            KeyValue::new("gen_ai.operation.name", "execute_tool"),
            KeyValue::new(SERVER_ATTRIBUTE, call.server.to_owned()),
            KeyValue::new("toolgate.outcome", call.outcome.as_str()),
        ]);
        if let Some(error_type) = error_type {
            mark_failed(&mut self.call, error_type);
        }
        self.call.end();
    }
}

/// The `error.type` of OpenTelemetry's conventions for MCP, to which an invalid request is no failure of the server.
fn error_type(call: &FinishedCall<'_>) -> Option<&'static str> {
    if call.outcome == Outcome::Error || call.has_error_result {
        return Some("tool_error");
    }
    match call.outcome {
        Outcome::Ok | Outcome::AwaitingInput | Outcome::UnknownTool | Outcome::Invalid => None,
        refusal => Some(refusal.as_str()),
    }
}

fn mark_failed(span: &mut Span, error_type: &str) {
    span.set_attribute(KeyValue::new("error.type", error_type.to_owned()));
    span.set_status(Status::error(""));
}
