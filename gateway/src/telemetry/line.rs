//! One line of the audit log.
//!
//! Every call pays for its line, so it is put together by hand, in one buffer and without `serde` or `format!`.

use std::net::IpAddr;
use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::StdIoWrite;
use jiff::fmt::temporal::DateTimePrinter;
use toolgate_core::Caller;
use toolgate_core::json::{excerpt, push_string, push_value};

use crate::policy::RuleName;

/// A line without arguments usually fits in this, so that its buffer never grows.
const CAPACITY: usize = 1024;
/// Text that a client chooses, such as its id or a resource's URI, is cut to this.
pub(super) const MAX_TEXT_BYTES: usize = 1024;
const BEFORE_TIME: &str = r#"{"time":""#;
static TIME_PRINTER: DateTimePrinter = DateTimePrinter::new().precision(Some(3));

/// A line that is being put together. Each method appends to it, and writes `None` as `null`.
pub(super) struct Line(pub Vec<u8>);

impl Line {
    /// Begins a line with the present time.
    pub fn new(event: &str) -> Self {
        let mut line = Self(Vec::with_capacity(CAPACITY));
        line.raw(BEFORE_TIME);
        // Writing to a `Vec` cannot fail.
        let _ = TIME_PRINTER.print_timestamp(&Timestamp::now(), &mut line.0);
        line.raw(r#"","event":""#);
        line.raw(event);
        line.raw("\"");
        line
    }

    /// Keeps the first `length` bytes, with the present time in place of theirs. Every time is equally long.
    pub fn reuse(&mut self, length: usize) {
        self.0.truncate(length);
        let _ = TIME_PRINTER.print_timestamp(&Timestamp::now(), StdIoWrite(&mut self.0[BEFORE_TIME.len()..]));
    }

    /// Appends the members that say who it was, with those of the caller's `claims` that they have.
    pub fn actor(
        &mut self,
        caller: Option<&Caller>,
        client_id: Option<&str>,
        address: Option<IpAddr>,
        claims: &[String],
    ) {
        self.raw(r#","issuer":"#);
        self.string(caller.map(|caller| caller.issuer.as_str()));
        self.raw(r#","subject":"#);
        self.string(caller.map(|caller| caller.subject.as_str()));
        self.raw(r#","client_id":"#);
        self.string(client_id.or_else(|| caller?.client_id()).map(|id| excerpt(id, MAX_TEXT_BYTES)).as_deref());
        self.raw(r#","address":"#);
        self.address(address);
        if let Some(caller) = caller.filter(|_| !claims.is_empty()) {
            self.claims(caller, claims);
        }
    }

    fn claims(&mut self, caller: &Caller, names: &[String]) {
        self.raw(r#","claims":{"#);
        let held = names.iter().filter_map(|name| Some((name, caller.claim(name)?)));
        for (position, (name, value)) in held.enumerate() {
            self.raw(if position == 0 { "" } else { "," });
            self.string(Some(name));
            self.raw(":");
            push_value(&mut self.0, value);
        }
        self.raw("}");
    }

    fn address(&mut self, address: Option<IpAddr>) {
        let Some(IpAddr::V4(address)) = address else {
            return self.string(address.map(|address| address.to_string()).as_deref());
        };
        for (before, octet) in ["\"", ".", ".", "."].into_iter().zip(address.octets()) {
            self.raw(before);
            self.raw(itoa::Buffer::new().format(octet));
        }
        self.raw("\"");
    }

    /// Appends text that needs no escaping.
    #[inline]
    pub fn raw(&mut self, text: &str) {
        self.0.extend_from_slice(text.as_bytes());
    }

    pub fn string(&mut self, text: Option<&str>) {
        match text {
            Some(text) => push_string(&mut self.0, text),
            None => self.raw("null"),
        }
    }

    pub fn rule(&mut self, rule: Option<RuleName>) {
        let Some(rule) = rule else { return self.raw("null") };
        self.raw("\"");
        for piece in rule.written(&mut itoa::Buffer::new()) {
            self.raw(piece);
        }
        self.raw("\"");
    }

    pub fn status(&mut self, status: Option<u16>) {
        match status {
            Some(status) => self.raw(itoa::Buffer::new().format(status)),
            None => self.raw("null"),
        }
    }

    /// Appends a number with three decimals.
    pub fn milliseconds(&mut self, duration: Duration) {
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
