//! The audit log: one line of JSON for each tool call.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use toolgate_core::json::{excerpt, push_string};

use super::CallRecord;
use super::sink::{Destination, Sink};

pub struct Audit {
    sink: Sink,
    pub(super) has_arguments: bool,
}

impl Audit {
    pub fn start(destination: Destination, has_arguments: bool) -> Result<Self, String> {
        Ok(Self { sink: Sink::start("audit", destination)?, has_arguments })
    }

    pub(super) fn write(&self, record: &CallRecord<'_>, duration: Duration) {
        let (mut line, mut digits) = (Vec::with_capacity(1024), itoa::Buffer::new());
        let text = |line: &mut Vec<u8>, key: &str, value: Option<&str>| {
            line.extend_from_slice(key.as_bytes());
            match value {
                Some(value) => push_string(line, value),
                None => line.extend_from_slice(b"null"),
            }
        };
        line.extend_from_slice(br#"{"time":""#);
        let _ = DateTimePrinter::new().precision(Some(3)).print_timestamp(&Timestamp::now(), &mut line);
        text(&mut line, r#"","server":"#, Some(record.server));
        text(&mut line, r#","tool":"#, record.tool.map(|name| excerpt(name, 128)).as_deref());
        text(&mut line, r#","issuer":"#, record.caller.map(|caller| caller.issuer.as_str()));
        text(&mut line, r#","subject":"#, record.caller.map(|caller| caller.subject.as_str()));
        let words =
            |line: &mut Vec<u8>, words: &[&str]| words.iter().for_each(|it| line.extend_from_slice(it.as_bytes()));
        words(&mut line, &[r#","decision":""#, record.decision(), r#"","rule":"#]);
        match record.rule.map(|rule| rule.written(&mut digits)) {
            Some([list, open, position, close]) => words(&mut line, &["\"", list, open, position, close, "\""]),
            None => words(&mut line, &["null"]),
        }
        words(&mut line, &[r#","outcome":""#, record.outcome.as_str(), "\""]);
        line.extend_from_slice(br#","status":"#);
        line.extend_from_slice(record.upstream_status.map_or("null", |status| digits.format(status)).as_bytes());
        line.extend_from_slice(br#","duration_ms":"#);
        line.extend_from_slice(digits.format(duration.as_millis() as u64).as_bytes());
        line.push(b'.');
        line.extend_from_slice(&digits.format(1000 + duration.subsec_micros() % 1000).as_bytes()[1..]);
        text(&mut line, r#","trace_id":"#, record.trace.as_ref().map(|trace| trace.id()));
        if record.caller.is_some_and(|caller| matches!(caller.proof(), toolgate_core::caller::Proof::Asserted)) {
            line.extend_from_slice(br#","unverified":true"#);
        }
        if let Some(arguments) = &record.arguments {
            line.extend_from_slice(br#","arguments":"#);
            // In JSON, a raw line break can only be white space.
            line.extend(arguments.iter().filter(|byte| !matches!(byte, b'\n' | b'\r')));
        }
        line.extend_from_slice(b"}\n");
        self.sink.write(&line);
    }

    /// How many records were lost because the destination could not keep up.
    pub fn dropped(&self) -> u64 {
        self.sink.dropped()
    }

    pub fn flush(&self) {
        self.sink.flush();
    }
}
