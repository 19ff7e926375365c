//! The audit log: one line of JSON for each tool call.
//!
//! Every call pays for its line, so the line is put together by hand, in one buffer and without `serde` or `format!`.

use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use toolgate_core::Arguments;
use toolgate_core::caller::Proof;
use toolgate_core::json::{excerpt, push_string};
use toolgate_core::settings::ConfigError;

use super::destination::Destination;
use super::outcome::FinishedCall;
use super::sink::Sink;
use crate::policy::RuleName;

/// A line without arguments usually fits in this, so that its buffer never grows.
const LINE_CAPACITY: usize = 1024;
/// A caller can ask for a tool by any name, however long.
const MAX_TOOL_NAME_BYTES: usize = 128;
/// Larger arguments are put into their line by the sink's own thread.
const MAX_COPIED_BYTES: usize = 16 << 10;

pub struct Audit {
    sink: Sink,
    pub(super) arguments: AuditArguments,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AuditArguments {
    Recorded,
    Omitted,
}

impl Audit {
    pub fn start(destination: Destination, arguments: AuditArguments) -> Result<Self, ConfigError> {
        Ok(Self { sink: Sink::start("audit", destination)?, arguments })
    }

    pub(super) fn write(&self, call: &FinishedCall<'_>) {
        let mut line = Line(Vec::with_capacity(LINE_CAPACITY));
        line.raw(r#"{"time":""#);
        line.timestamp(Timestamp::now());
        line.raw(r#"","server":"#);
        line.string(Some(call.server));
        line.raw(r#","tool":"#);
        line.string(call.tool.map(|name| excerpt(name, MAX_TOOL_NAME_BYTES)).as_deref());
        line.raw(r#","issuer":"#);
        line.string(call.caller.map(|caller| caller.issuer.as_str()));
        line.raw(r#","subject":"#);
        line.string(call.caller.map(|caller| caller.subject.as_str()));
        line.raw(r#","decision":""#);
        line.raw(call.decision());
        line.raw(r#"","rule":"#);
        line.rule(call.rule);
        line.raw(r#","outcome":""#);
        line.raw(call.outcome.as_str());
        line.raw(r#"","status":"#);
        line.status(call.upstream_status);
        line.raw(r#","duration_ms":"#);
        line.milliseconds(call.duration);
        line.raw(r#","trace_id":"#);
        line.string(call.trace_id);
        if call.caller.is_some_and(|caller| matches!(caller.proof(), Proof::Asserted)) {
            line.raw(r#","unverified":true"#);
        }
        if let Some(arguments) = call.arguments {
            line.raw(r#","arguments":"#);
            if arguments.len() > MAX_COPIED_BYTES {
                return self.sink.write_around(call.server, &line.0, arguments.clone(), b"}\n");
            }
            line.0.extend_from_slice(arguments);
        }
        line.raw("}\n");
        self.sink.write(Some(call.server), &line.0);
    }

    /// How many records were lost because the destination could not keep up.
    pub fn dropped(&self) -> u64 {
        self.sink.dropped()
    }

    /// Blocks until every record so far is written.
    pub fn flush(&self) {
        self.sink.flush();
    }
}

/// The arguments without line breaks, which in valid JSON can only be white space.
pub fn arguments_for_audit(arguments: &Arguments) -> Bytes {
    let mut json = Vec::new();
    arguments.write(&mut json);
    json.retain(|byte| !matches!(byte, b'\n' | b'\r'));
    json.into()
}

/// A line that is being put together. Each method appends to it, and writes `None` as `null`.
struct Line(Vec<u8>);

impl Line {
    /// Appends text that needs no escaping.
    #[inline]
    fn raw(&mut self, text: &str) {
        self.0.extend_from_slice(text.as_bytes());
    }

    fn string(&mut self, text: Option<&str>) {
        match text {
            Some(text) => push_string(&mut self.0, text),
            None => self.raw("null"),
        }
    }

    fn timestamp(&mut self, time: Timestamp) {
        // Writing to a `Vec` cannot fail.
        let _ = DateTimePrinter::new().precision(Some(3)).print_timestamp(&time, &mut self.0);
    }

    fn rule(&mut self, rule: Option<RuleName>) {
        let Some(rule) = rule else { return self.raw("null") };
        self.raw("\"");
        for piece in rule.written(&mut itoa::Buffer::new()) {
            self.raw(piece);
        }
        self.raw("\"");
    }

    fn status(&mut self, status: Option<u16>) {
        match status {
            Some(status) => self.raw(itoa::Buffer::new().format(status)),
            None => self.raw("null"),
        }
    }

    /// Appends a number with three decimals.
    fn milliseconds(&mut self, duration: Duration) {
        let mut digits = itoa::Buffer::new();
        self.raw(digits.format(duration.as_millis() as u64));
        self.raw(".");
        // Adding 1000 and leaving out the leading 1 pads the decimals with zeros.
        let padded = digits.format(1000 + duration.subsec_micros() % 1000);
        self.0.extend_from_slice(&padded.as_bytes()[1..]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_always_has_three_decimals() {
        for (microseconds, expected) in [(0, "0.000"), (7, "0.007"), (1_050, "1.050"), (2_000_999, "2000.999")] {
            let mut line = Line(Vec::new());
            line.milliseconds(Duration::from_micros(microseconds));
            assert_eq!(line.0, expected.as_bytes());
        }
    }
}
