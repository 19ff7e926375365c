//! The record of one tool call.

use std::time::{Duration, Instant};

use toolgate_core::Caller;

use super::trace::Trace;
use super::{Stats, Telemetry};
use crate::policy::RuleName;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Ok,
    /// The tool ran, and its result is an error.
    Error,
    /// The caller went away first.
    Cancelled,
    AwaitingInput,
    Declined,
    /// A confirmation was needed, and could not be asked for or was not valid.
    Unconfirmed,
    Unauthenticated,
    Forbidden,
    InsufficientScope,
    UnknownTool,
    Invalid,
    RateLimited,
    Overloaded,
}

impl Outcome {
    pub const ALL: [Self; 13] = [
        Self::Ok,
        Self::Error,
        Self::Cancelled,
        Self::AwaitingInput,
        Self::Declined,
        Self::Unconfirmed,
        Self::Unauthenticated,
        Self::Forbidden,
        Self::InsufficientScope,
        Self::UnknownTool,
        Self::Invalid,
        Self::RateLimited,
        Self::Overloaded,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Error => "error",
            Self::Cancelled => "cancelled",
            Self::AwaitingInput => "awaiting_input",
            Self::Declined => "declined",
            Self::Unconfirmed => "unconfirmed",
            Self::Unauthenticated => "unauthenticated",
            Self::Forbidden => "forbidden",
            Self::InsufficientScope => "insufficient_scope",
            Self::UnknownTool => "unknown_tool",
            Self::Invalid => "invalid",
            Self::RateLimited => "rate_limited",
            Self::Overloaded => "overloaded",
        }
    }
}

/// Reported when it is dropped, so that a call is recorded however it ends.
pub struct CallRecord<'a> {
    telemetry: &'a Telemetry,
    stats: &'a Stats,
    started: Instant,
    pub(super) server: &'a str,
    pub(super) tool: Option<&'a str>,
    pub(super) caller: Option<&'a Caller>,
    /// As JSON, where the audit log records them.
    pub(super) arguments: Option<Vec<u8>>,
    /// When the handler was called, if it was.
    pub(super) handed_over: Option<Instant>,
    upstream_time: Option<Duration>,
    pub trace: Option<Trace>,
    pub outcome: Outcome,
    pub rule: Option<RuleName>,
    pub upstream_status: Option<u16>,
}

impl<'a> CallRecord<'a> {
    pub fn begin(
        telemetry: &'a Telemetry,
        stats: &'a Stats,
        server: &'a str,
        tool: Option<&'a str>,
        caller: Option<&'a Caller>,
        started: Instant,
    ) -> Self {
        Self {
            telemetry,
            stats,
            started,
            server,
            tool,
            caller,
            arguments: None,
            handed_over: None,
            upstream_time: None,
            trace: None,
            outcome: Outcome::Cancelled,
            rule: None,
            upstream_status: None,
        }
    }

    /// Only the first time counts, since the arguments do not change once they are decided on.
    pub fn note_arguments(&mut self, arguments: &toolgate_core::Arguments) {
        if self.arguments.is_none() && self.telemetry.audit.as_ref().is_some_and(|audit| audit.has_arguments) {
            arguments.write(self.arguments.insert(Vec::new()));
        }
    }

    /// `of_caller` is the trace that the request came with.
    pub fn set_trace(&mut self, of_caller: Option<Trace>) {
        self.trace = match &self.telemetry.tracing {
            Some(tracing) => tracing.begin_call(of_caller, self.started),
            None => of_caller,
        };
    }

    pub fn begin_upstream(&mut self) {
        self.handed_over = Some(Instant::now());
        if let (Some(tracing), Some(trace)) = (&self.telemetry.tracing, &mut self.trace) {
            tracing.begin_upstream(trace);
        }
    }

    pub fn end_upstream(&mut self) {
        self.upstream_time = self.handed_over.map(|since| since.elapsed());
    }

    pub(super) fn decision(&self) -> &'static str {
        match (self.handed_over, self.outcome) {
            (Some(_), _) | (None, Outcome::Ok) => "allow",
            (None, Outcome::AwaitingInput) => "ask",
            (None, _) => "deny",
        }
    }
}

impl Drop for CallRecord<'_> {
    fn drop(&mut self) {
        let upstream = self.upstream_time.or_else(|| self.handed_over.map(|since| since.elapsed()));
        let duration = self.started.elapsed();
        self.stats.count(self.outcome, duration, upstream.unwrap_or_default());
        if let Some(recent) = &self.telemetry.recent {
            recent.add(self, duration);
        }
        if let Some(latencies) = &self.telemetry.latencies {
            latencies.gateway.observe(duration.saturating_sub(upstream.unwrap_or_default()).as_secs_f64());
            if let Some(upstream) = upstream {
                latencies.upstream.observe(upstream.as_secs_f64());
            }
        }
        if let Some(audit) = &self.telemetry.audit {
            audit.write(self, duration);
        }
        if let Some(spans) = self.trace.take().and_then(|trace| trace.spans) {
            spans.end(self);
        }
    }
}
