//! The latest calls, for the console.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use toolgate_core::json::excerpt;

use super::{CallRecord, Outcome};
use crate::policy::RuleName;

const KEPT: usize = 1000;

#[derive(Default)]
pub struct Recent(Mutex<VecDeque<RecentCall>>);

/// Never arguments or results, whatever the audit log records.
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
    pub(super) fn add(&self, record: &CallRecord<'_>, duration: Duration) {
        let call = RecentCall {
            time: Timestamp::now(),
            server: record.server.into(),
            tool: record.tool.map(|name| excerpt(name, 128).into()),
            subject: record.caller.map(|caller| excerpt(&caller.subject, 256).into()),
            outcome: record.outcome,
            rule: record.rule,
            status: record.upstream_status,
            duration,
        };
        let mut calls = self.0.lock();
        calls.truncate(KEPT - 1);
        calls.push_front(call);
    }

    /// Newest first.
    pub fn list(&self, server: Option<&str>, limit: usize) -> Value {
        let describe = |call: &RecentCall| {
            json!({
                "time": format!("{:.3}", call.time),
                "server": call.server,
                "tool": call.tool,
                "subject": call.subject,
                "outcome": call.outcome.as_str(),
                "rule": call.rule.map(|rule| rule.to_string()),
                "status": call.status,
                "duration_ms": call.duration.as_micros() as f64 / 1000.0,
            })
        };
        let is_wanted = |call: &&RecentCall| server.is_none_or(|id| *id == *call.server);
        // Every call waits for this lock, so the JSON is built without it.
        let calls: Vec<RecentCall> = self.0.lock().iter().filter(is_wanted).take(limit).cloned().collect();
        calls.iter().map(describe).collect()
    }
}
