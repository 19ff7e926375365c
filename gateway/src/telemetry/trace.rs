//! W3C trace context.

use std::ops::Range;

use http::HeaderValue;
use opentelemetry::trace::{SpanContext, SpanId, TraceFlags, TraceId, TraceState};
use toolgate_core::TraceContext;

use super::spans::Spans;

const MAX_TRACESTATE_BYTES: usize = 512;

// These are the positions of the fields in a `traceparent`, which is `00-<trace id>-<span id>-<flags>`.
const TRACE_ID: Range<usize> = 3..35;
const SPAN_ID: Range<usize> = 36..52;
const FLAGS: Range<usize> = 53..55;

/// The trace that a call belongs to.
pub struct Trace {
    /// The headers that go upstream. Their `traceparent` is always well formed, and of version 00.
    pub(super) context: TraceContext,
    /// The gateway's own spans, if it records any for this call.
    pub(super) spans: Option<Box<Spans>>,
}

impl Trace {
    /// Reads a caller's `traceparent` and `tracestate`. What is malformed is ignored, and never goes upstream.
    pub fn from_caller(parent: &str, state: Option<&str>) -> Option<Self> {
        let context = TraceContext { parent: parse_traceparent(parent)?, state: state.and_then(parse_tracestate) };
        Some(Self { context, spans: None })
    }

    pub fn context(&self) -> &TraceContext {
        &self.context
    }

    pub fn id(&self) -> &str {
        self.field(TRACE_ID).unwrap_or_default()
    }

    /// The span that `traceparent` names, as the parent for a span of the gateway's.
    pub(super) fn remote_parent(&self) -> Option<SpanContext> {
        let trace_id = TraceId::from_hex(self.field(TRACE_ID)?).ok()?;
        let span_id = SpanId::from_hex(self.field(SPAN_ID)?).ok()?;
        let flags = TraceFlags::new(u8::from_str_radix(self.field(FLAGS)?, 16).ok()?);
        let is_remote = true;
        Some(SpanContext::new(trace_id, span_id, flags, is_remote, TraceState::NONE))
    }

    fn field(&self, position: Range<usize>) -> Option<&str> {
        self.context.parent.to_str().ok()?.get(position)
    }
}

/// Checks a `traceparent` of any version, and writes it again as version 00.
fn parse_traceparent(text: &str) -> Option<HeaderValue> {
    let mut fields = text.trim().split('-');
    let version = fields.next()?;
    let trace_id = fields.next()?;
    let span_id = fields.next()?;
    let flags = fields.next()?;
    // Only versions after 00 may have more fields, and version ff is forbidden.
    let has_more_fields = fields.next().is_some();
    if !is_hex(version, 2) || version == "ff" || (version == "00" && has_more_fields) {
        return None;
    }
    if !is_id(trace_id, TRACE_ID.len()) || !is_id(span_id, SPAN_ID.len()) || !is_hex(flags, FLAGS.len()) {
        return None;
    }
    HeaderValue::try_from(format!("00-{trace_id}-{span_id}-{flags}")).ok()
}

fn parse_tracestate(text: &str) -> Option<HeaderValue> {
    if text.len() > MAX_TRACESTATE_BYTES || !text.is_ascii() {
        return None;
    }
    HeaderValue::try_from(text).ok()
}

fn is_hex(field: &str, length: usize) -> bool {
    field.len() == length && field.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
}

/// An id of only zeros is not valid.
fn is_id(field: &str, length: usize) -> bool {
    is_hex(field, length) && field.bytes().any(|digit| digit != b'0')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_well_formed_context_is_passed_on() {
        let trace = "4bf92f3577b34da6a3ce929d0e0e4736";
        let span = "00f067aa0ba902b7";
        let later = Trace::from_caller(&format!("01-{trace}-{span}-01-more"), Some("a=1\r\nb: 2")).unwrap();
        assert_eq!(later.id(), trace);
        assert!(later.context.state.is_none());
        assert_eq!(later.context.parent, format!("00-{trace}-{span}-01"));
        for parent in [format!("00-{trace}-{span}-01-x"), format!("00-{}-{span}-01", "0".repeat(32)), "00-x".into()] {
            assert!(Trace::from_caller(&parent, None).is_none(), "{parent}");
        }
    }
}
