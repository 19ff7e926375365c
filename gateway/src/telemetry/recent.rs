//! The latest calls, for the console.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use toolgate_core::json::excerpt;

use super::outcome::{FinishedCall, Outcome};
use crate::policy::RuleName;

const MAX_CALLS: usize = 1000;
const MAX_TOOL_NAME_BYTES: usize = 128;
const MAX_SUBJECT_BYTES: usize = 256;

#[derive(Default)]
pub struct Recent {
    /// The newest call is at the front.
    calls: Mutex<VecDeque<RecentCall>>,
}

/// This never holds arguments or results, whatever the audit log records.
#[derive(Clone)]
struct RecentCall {
    time: Timestamp,
    server: Box<str>,
    tool: Option<Box<str>>,
    subject: Option<Box<str>>,
    outcome: Outcome,
    rule: Option<RuleName>,
    status: Option<u16>,
    duration: Duration,
}

impl Recent {
    pub(super) fn add(&self, call: &FinishedCall<'_>) {
        let call = RecentCall {
            time: Timestamp::now(),
            server: call.server.into(),
            tool: call.tool.map(|name| excerpt(name, MAX_TOOL_NAME_BYTES).into()),
            subject: call.caller.map(|caller| excerpt(&caller.subject, MAX_SUBJECT_BYTES).into()),
            outcome: call.outcome,
            rule: call.rule,
            status: call.upstream_status,
            duration: call.duration,
        };
        let mut calls = self.calls.lock();
        calls.truncate(MAX_CALLS - 1);
        calls.push_front(call);
    }

    /// Lists the latest calls of one server or of all, newest first.
    pub fn list(&self, server: Option<&str>, limit: usize) -> Value {
        let is_wanted = |call: &&RecentCall| server.is_none_or(|id| *id == *call.server);
        // Every call waits for this lock, so the JSON is built without it.
        let calls: Vec<RecentCall> = self.calls.lock().iter().filter(is_wanted).take(limit).cloned().collect();
        calls.iter().map(RecentCall::to_json).collect()
    }
}

impl RecentCall {
    fn to_json(&self) -> Value {
        json!({
            "time": format!("{:.3}", self.time),
            "server": self.server,
            "tool": self.tool,
            "subject": self.subject,
            "outcome": self.outcome.as_str(),
            "rule": self.rule.map(|rule| rule.to_string()),
            "status": self.status,
            "duration_ms": self.duration.as_micros() as f64 / 1000.0,
        })
    }
}
