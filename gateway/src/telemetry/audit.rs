//! The audit log: a line of JSON for each tool call, one more before each write, and one for each other event.

use std::net::IpAddr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use toolgate_core::caller::Proof;
use toolgate_core::crypto::hex;
use toolgate_core::json::{excerpt, push_value};
use toolgate_core::settings::ConfigError;
use toolgate_core::{Arguments, Caller};

use super::destination::Destination;
use super::event::{Action, Event};
use super::line::Line;
use super::outcome::{FinishedCall, Outcome};
use super::sink::{Late, Sink};
use super::strangers::{Allowance, Strangers};
use crate::config::AuditConfig;
use crate::policy::RuleName;

/// A caller can ask for a tool by any name, however long.
const MAX_TOOL_NAME_BYTES: usize = 128;
/// Larger arguments are put into their line by the sink's own thread.
const MAX_COPIED_BYTES: usize = 16 << 10;

pub struct Audit {
    sink: Sink,
    pub(super) config: AuditConfig,
    /// Each `call_id` begins with this, which is random.
    process_id: String,
    calls: AtomicU64,
    /// These two are apart, so that those without a token cannot hide those who have one.
    nameless: Strangers,
    named: Strangers,
}

/// Who calls what. Both lines of a write say this alike.
#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub server: &'a str,
    pub tool: Option<&'a str>,
    pub caller: Option<&'a Caller>,
    pub address: Option<IpAddr>,
}

/// A call's line, which is kept from `started` for the line that says how the call ended.
pub(super) struct CallLine {
    line: Line,
    /// How much of it the two have in common.
    shared_bytes: usize,
}

/// What is known of a call both before it is sent and at its end.
pub(super) struct Particulars<'a> {
    pub rule: Option<RuleName>,
    pub trace_id: Option<&'a str>,
    pub approved_by: Option<&'a Approver>,
    /// As JSON, where the audit log records them.
    pub arguments: Option<&'a Bytes>,
}

#[derive(Clone)]
pub struct Approver {
    pub issuer: String,
    pub subject: String,
}

impl Audit {
    pub fn start(destination: Destination, config: AuditConfig) -> Result<Self, ConfigError> {
        let mut random = [0; 10];
        aws_lc_rs::rand::fill(&mut random).map_err(|_| ConfigError::new("the system gives no random numbers"))?;
        Ok(Self {
            sink: Sink::start("audit", destination)?,
            config,
            process_id: hex(&random),
            calls: AtomicU64::new(1),
            nameless: Strangers::default(),
            named: Strangers::default(),
        })
    }

    pub(super) fn begin_line(&self, attempt: Attempt<'_>) -> CallLine {
        let mut line = Line::new("tool_call");
        line.raw(r#","call_id":""#);
        line.raw(&self.process_id);
        line.raw("-");
        line.raw(itoa::Buffer::new().format(self.calls.fetch_add(1, Relaxed)));
        line.raw(r#"","server":"#);
        line.string(Some(attempt.server));
        line.raw(r#","tool":"#);
        line.string(attempt.tool.map(|name| excerpt(name, MAX_TOOL_NAME_BYTES)).as_deref());
        line.actor(attempt.caller, None, attempt.address, &self.config.claims);
        if attempt.caller.is_some_and(|caller| matches!(caller.proof(), Proof::Asserted)) {
            line.raw(r#","unverified":true"#);
        }
        CallLine { shared_bytes: line.0.len(), line }
    }

    /// Queues the `started` line at once. The future ends when the operating system has it.
    pub(super) fn write_started(
        &self,
        server: &str,
        CallLine { line, .. }: &mut CallLine,
        particulars: &Particulars<'_>,
    ) -> impl Future<Output = Result<(), Late>> + use<> {
        line.raw(r#","decision":"allow","outcome":"started","status":null,"duration_ms":null"#);
        let is_queued = self.end_line(server, line, particulars);
        self.sink.written(is_queued)
    }

    pub(super) fn write_finished(
        &self,
        call: &FinishedCall<'_>,
        started: Option<CallLine>,
        particulars: &Particulars<'_>,
    ) {
        let mut line = match started {
            Some(CallLine { mut line, shared_bytes }) => {
                line.reuse(shared_bytes);
                line
            }
            None => {
                let FinishedCall { server, tool, caller, address, .. } = *call;
                self.begin_line(Attempt { server, tool, caller, address }).line
            }
        };
        line.raw(r#","decision":""#);
        line.raw(call.decision());
        line.raw(r#"","outcome":""#);
        line.raw(call.outcome.as_str());
        line.raw(r#"","status":"#);
        line.status(call.upstream_status);
        line.raw(r#","duration_ms":"#);
        line.milliseconds(call.duration);
        self.end_line(call.server, &mut line, particulars);
    }

    /// Returns whether the line was queued.
    fn end_line(&self, server: &str, line: &mut Line, particulars: &Particulars<'_>) -> bool {
        line.raw(r#","rule":"#);
        line.rule(particulars.rule);
        line.raw(r#","trace_id":"#);
        line.string(particulars.trace_id);
        if let Some(approver) = particulars.approved_by {
            line.raw(r#","approved_by":{"issuer":"#);
            line.string(Some(&approver.issuer));
            line.raw(r#","subject":"#);
            line.string(Some(&approver.subject));
            line.raw("}");
        }
        if let Some(arguments) = particulars.arguments {
            line.raw(r#","arguments":"#);
            if arguments.len() > MAX_COPIED_BYTES {
                return self.sink.write_around(server, &line.0, arguments.clone(), b"}\n");
            }
            line.0.extend_from_slice(arguments);
        }
        line.raw("}\n");
        self.sink.write(Some(server), &line.0)
    }

    pub fn write_event(&self, event: &Event<'_>) {
        if !event.is_by_stranger() || self.has_room_for_stranger(event.server, event.caller) {
            self.queue_event(event);
        }
    }

    fn queue_event(&self, event: &Event<'_>) {
        let mut line = Line::new(event.action.as_str());
        line.raw(r#","server":"#);
        line.string(event.server);
        line.actor(event.caller, event.client_id, event.address, &self.config.claims);
        line.raw(r#","outcome":"#);
        line.string(Some(event.outcome.as_str()));
        for (name, value) in &event.details {
            line.raw(",");
            line.string(Some(name));
            line.raw(":");
            push_value(&mut line.0, value);
        }
        line.raw("}\n");
        self.sink.write(event.server, &line.0);
    }

    /// Whether one more line may be written about someone who was not let in. If so, it is counted.
    pub(super) fn has_room_for_stranger(&self, server: Option<&str>, caller: Option<&Caller>) -> bool {
        let strangers = if caller.is_some() { &self.named } else { &self.nameless };
        let allowance = strangers.take(server.unwrap_or_default());
        if allowance == Allowance::JustUsedUp {
            let mut event = Event::new(Action::Flood).outcome(Outcome::RateLimited);
            event.server = server;
            self.queue_event(&event);
        }
        allowance == Allowance::Granted
    }

    /// How many records were lost because the destination could not keep up.
    pub fn dropped(&self) -> u64 {
        self.sink.dropped()
    }

    /// How many `started` lines the destination did not take in time.
    pub fn late(&self) -> u64 {
        self.sink.late()
    }

    /// How many lines about strangers were left out.
    pub fn suppressed(&self) -> u64 {
        self.nameless.suppressed() + self.named.suppressed()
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
