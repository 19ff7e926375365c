//! The record of one tool call.

use std::time::{Duration, Instant};

use bytes::Bytes;

use super::audit::{Approver, Attempt, CallLine, Particulars};
use super::outcome::{FinishedCall, Outcome};
use super::outputs::Telemetry;
use super::sink::Late;
use super::stats::Stats;
use super::trace::Trace;
use super::usage::CountedCall;
use crate::policy::RuleName;

/// Reported when it is dropped, so that a call is recorded however it ends.
pub struct CallRecord<'a> {
    telemetry: &'a Telemetry,
    stats: &'a Stats,
    /// That of the server.
    owner: &'a str,
    started: Instant,
    attempt: Attempt<'a>,
    /// `None` until the `started` line is queued.
    line: Option<CallLine>,
    /// The server did not let the caller in, so the line counts against the bound on strangers.
    pub is_by_stranger: bool,
    /// The name is that of a tool, and not merely what the caller sent.
    pub has_found_tool: bool,
    pub approved_by: Option<Box<Approver>>,
    /// As JSON, where the audit log records them.
    pub arguments: Option<Bytes>,
    /// When the handler was called, if it was.
    upstream_began: Option<Instant>,
    upstream_time: Option<Duration>,
    pub trace: Option<Trace>,
    pub outcome: Outcome,
    /// Whether a failure is told as a result with `isError`.
    pub has_error_result: bool,
    pub rule: Option<RuleName>,
    pub upstream_status: Option<u16>,
}

impl<'a> CallRecord<'a> {
    pub fn begin(
        telemetry: &'a Telemetry,
        stats: &'a Stats,
        owner: &'a str,
        attempt: Attempt<'a>,
        started: Instant,
    ) -> Self {
        Self {
            telemetry,
            stats,
            owner,
            started,
            attempt,
            line: None,
            is_by_stranger: false,
            has_found_tool: false,
            approved_by: None,
            arguments: None,
            upstream_began: None,
            upstream_time: None,
            trace: None,
            outcome: Outcome::Cancelled,
            has_error_result: false,
            rule: None,
            upstream_status: None,
        }
    }

    /// Whether the audit log records arguments, and this has none yet.
    pub fn lacks_arguments(&self) -> bool {
        self.arguments.is_none() && self.telemetry.audit.as_ref().is_some_and(|audit| audit.config.arguments)
    }

    /// Whether a write may be sent only if it has its `started` line.
    pub fn is_required(&self) -> bool {
        self.telemetry.audit.as_ref().is_some_and(|audit| audit.config.required)
    }

    /// Returns once the operating system has the `started` line. A call has only one, however many rounds it takes.
    pub async fn write_started(&mut self) -> Result<(), Late> {
        let Some(audit) = self.telemetry.audit.as_ref().filter(|_| self.line.is_none()) else { return Ok(()) };
        let mut line = audit.begin_line(self.attempt);
        let written = audit.write_started(self.attempt.server, &mut line, &self.particulars());
        self.line = Some(line);
        written.await
    }

    /// A call that takes several requests counts with its last, and one by somebody who was not let in never does.
    fn is_usage(&self) -> bool {
        !self.is_by_stranger && self.outcome != Outcome::Unauthenticated && !self.outcome.is_waiting()
    }

    fn particulars(&self) -> Particulars<'_> {
        Particulars {
            rule: self.rule,
            trace_id: self.trace.as_ref().map(Trace::id),
            approved_by: self.approved_by.as_deref(),
            arguments: self.arguments.as_ref(),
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
        self.upstream_began = Some(Instant::now());
        if let (Some(tracing), Some(trace)) = (&self.telemetry.tracing, &mut self.trace) {
            tracing.begin_upstream(trace);
        }
    }

    pub fn end_upstream(&mut self) {
        self.upstream_time = self.upstream_began.map(|since| since.elapsed());
    }
}

impl Drop for CallRecord<'_> {
    fn drop(&mut self) {
        let spans = self.trace.as_mut().and_then(|trace| trace.spans.take());
        let Attempt { server, tool, caller, address } = self.attempt;
        let call = FinishedCall {
            server,
            tool,
            caller,
            address,
            outcome: self.outcome,
            has_error_result: self.has_error_result,
            rule: self.rule,
            upstream_status: self.upstream_status,
            duration: self.started.elapsed(),
            // A call that is cancelled in its upstream has no end there.
            upstream_time: self.upstream_time.or_else(|| self.upstream_began.map(|began| began.elapsed())),
        };
        let upstream_time = call.upstream_time.unwrap_or_default();
        self.stats.count(call.outcome, call.duration, upstream_time);
        if let Some(usage) = self.telemetry.usage()
            && self.is_usage()
        {
            let tool = tool.filter(|_| self.has_found_tool);
            usage.count(&CountedCall {
                server,
                owner: self.owner,
                tool,
                caller,
                has_failed: call.outcome != Outcome::Ok,
            });
        }
        if let Some(recent) = &self.telemetry.recent {
            recent.add(&call);
        }
        if let Some(latencies) = &self.telemetry.latencies {
            latencies.gateway.observe(call.duration.saturating_sub(upstream_time).as_secs_f64());
            if call.upstream_time.is_some() {
                latencies.upstream.observe(upstream_time.as_secs_f64());
            }
        }
        if let Some(audit) = &self.telemetry.audit
            && (!self.is_by_stranger || audit.has_room_for_stranger(Some(server), caller))
        {
            audit.write_finished(&call, self.line.take(), &self.particulars());
        }
        if let Some(spans) = spans {
            spans.end(&call);
        }
    }
}
