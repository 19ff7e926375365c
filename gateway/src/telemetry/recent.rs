//! The latest calls, for the console. Each server that has had a call has an equal claim to the room.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::time::Duration;

use indexmap::IndexMap;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use toolgate_core::json::excerpt;

use super::outcome::{FinishedCall, Outcome};
use crate::policy::RuleName;

const MAX_CALLS: usize = 10_000;
const MAX_CALLS_OF_SERVER: usize = 1000;
/// How far back the earlier round of a call is looked for.
const MAX_CALLS_BETWEEN_ROUNDS: usize = 200;
const MAX_TOOL_NAME_BYTES: usize = 128;
const MAX_SUBJECT_BYTES: usize = 256;

#[derive(Default)]
pub struct Recent {
    calls: Mutex<Calls>,
}

#[derive(Default)]
struct Calls {
    by_server: IndexMap<Box<str>, ServerCalls, foldhash::fast::RandomState>,
    count: usize,
    last_id: u64,
    /// The position at which the search for a server with more than its share goes on.
    cursor: usize,
}

#[derive(Default)]
struct ServerCalls {
    /// The newest is at the front.
    calls: VecDeque<RecentCall>,
    /// The id of the latest call that waits for an answer. This spares the usual call a search.
    last_waiting: Option<u64>,
}

/// This never holds arguments or results, whatever the audit log records.
#[derive(Clone)]
struct RecentCall {
    /// Later calls have greater ones.
    id: u64,
    time: Timestamp,
    tool: Option<Box<str>>,
    subject: Option<Box<str>>,
    outcome: Outcome,
    rule: Option<RuleName>,
    status: Option<u16>,
    duration: Duration,
}

impl Recent {
    pub(super) fn add(&self, call: &FinishedCall<'_>) {
        let recent = RecentCall {
            id: 0,
            time: Timestamp::now(),
            tool: call.tool.map(|name| excerpt(name, MAX_TOOL_NAME_BYTES).into()),
            subject: call.caller.map(|caller| excerpt(&caller.subject, MAX_SUBJECT_BYTES).into()),
            outcome: call.outcome,
            rule: call.rule,
            status: call.upstream_status,
            duration: call.duration,
        };
        self.calls.lock().add(call.server, recent);
    }

    pub fn forget(&self, server: &str) {
        let mut calls = self.calls.lock();
        if let Some(own) = calls.by_server.swap_remove(server) {
            calls.count -= own.calls.len();
        }
    }

    /// Lists the latest calls of one server or of all, newest first. `before` is the id of a call.
    pub fn list(&self, server: Option<&str>, before: Option<u64>, limit: usize) -> Value {
        // Every call waits for this lock, so the JSON is built without it.
        let calls = self.calls.lock().latest(server, before.unwrap_or(u64::MAX), limit);
        calls.iter().map(|(server, call)| call.to_json(server)).collect()
    }
}

impl Calls {
    fn add(&mut self, server: &str, mut call: RecentCall) {
        self.last_id += 1;
        call.id = self.last_id;
        let position = match self.by_server.get_index_of(server) {
            Some(position) => position,
            None => self.by_server.insert_full(server.into(), ServerCalls::default()).0,
        };
        let share = MAX_CALLS / self.by_server.len();
        let most = if self.count < MAX_CALLS { MAX_CALLS_OF_SERVER } else { share.clamp(1, MAX_CALLS_OF_SERVER) };
        let own = &mut self.by_server[position];
        let count_before = own.calls.len();
        own.remove_earlier_round(&call);
        if own.calls.len() >= most {
            own.calls.pop_back();
        }
        own.push(call);
        self.count = self.count + own.calls.len() - count_before;
        if self.count > MAX_CALLS {
            self.remove_one_beyond(share);
        }
    }

    /// There are more calls than the shares add up to, so some server has more than its own.
    fn remove_one_beyond(&mut self, share: usize) {
        let servers = self.by_server.len();
        let mut positions = (0..servers).map(|step| (self.cursor + step) % servers);
        let Some(position) = positions.find(|position| self.by_server[*position].calls.len() > share) else { return };
        self.cursor = position;
        self.count -= 1;
        let calls = &mut self.by_server[position].calls;
        calls.pop_back();
        if calls.is_empty() {
            self.by_server.swap_remove_index(position);
            // The newest server has taken this position.
            self.cursor += 1;
        } else if calls.capacity() > 4 * calls.len() {
            calls.shrink_to_fit();
        }
    }

    fn latest(&self, server: Option<&str>, before: u64, limit: usize) -> Vec<(Box<str>, RecentCall)> {
        let mut found = Vec::new();
        for (id, own) in self.by_server.iter().filter(|(id, _)| server.is_none_or(|server| *server == ***id)) {
            found.extend(own.calls.iter().filter(|call| call.id < before).take(limit).map(|call| (id, call)));
        }
        if found.len() > limit {
            found.select_nth_unstable_by_key(limit, |(_, call)| Reverse(call.id));
            found.truncate(limit);
        }
        found.sort_unstable_by_key(|(_, call)| Reverse(call.id));
        found.into_iter().map(|(id, call)| (id.clone(), call.clone())).collect()
    }
}

impl ServerCalls {
    fn push(&mut self, call: RecentCall) {
        if call.outcome.is_waiting() {
            self.last_waiting = Some(call.id);
        }
        self.calls.push_front(call);
    }

    /// A call that was confirmed or approved came as several requests, and is listed once.
    fn remove_earlier_round(&mut self, call: &RecentCall) {
        let Some(last_waiting) = self.last_waiting else { return };
        let is_earlier_round =
            |other: &RecentCall| other.outcome.is_waiting() && other.tool == call.tool && other.subject == call.subject;
        if let Some(position) = self.calls.iter().take(MAX_CALLS_BETWEEN_ROUNDS).position(is_earlier_round) {
            self.calls.remove(position);
        } else if self.calls.get(MAX_CALLS_BETWEEN_ROUNDS).is_some_and(|oldest| oldest.id >= last_waiting) {
            self.last_waiting = None;
        }
    }
}

impl RecentCall {
    fn to_json(&self, server: &str) -> Value {
        json!({
            "id": self.id,
            "time": format!("{:.3}", self.time),
            "server": server,
            "tool": self.tool,
            "subject": self.subject,
            "outcome": self.outcome.as_str(),
            "rule": self.rule.map(|rule| rule.to_string()),
            "status": self.status,
            "duration_ms": self.duration.as_micros() as f64 / 1000.0,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(calls: &mut Calls, server: &str, count: usize) {
        let call = RecentCall {
            id: 0,
            time: Timestamp::UNIX_EPOCH,
            tool: None,
            subject: None,
            outcome: Outcome::Ok,
            rule: None,
            status: None,
            duration: Duration::ZERO,
        };
        for _ in 0..count {
            calls.add(server, call.clone());
        }
    }

    fn kept(calls: &Calls, server: Option<&str>) -> usize {
        calls.latest(server, u64::MAX, usize::MAX).len()
    }

    #[test]
    fn busy_servers_leave_a_quiet_one_its_calls_and_a_late_one_its_share() {
        let mut calls = Calls::default();
        add(&mut calls, "quiet", 3);
        for busy in 0..18 {
            add(&mut calls, &format!("busy-{busy}"), 2000);
        }
        add(&mut calls, "late", 2000);

        assert_eq!([Some("quiet"), Some("late"), None].map(|server| kept(&calls, server)), [3, 500, MAX_CALLS]);
    }

    #[test]
    fn more_servers_than_there_is_room_for_stay_within_the_bound() {
        let mut calls = Calls::default();
        for server in 0..3 * MAX_CALLS {
            add(&mut calls, &server.to_string(), 2);
        }

        assert_eq!((kept(&calls, None), calls.by_server.len()), (MAX_CALLS, MAX_CALLS));
        assert_eq!(calls.latest(None, u64::MAX, 1)[0].1.id, calls.last_id);
    }
}
