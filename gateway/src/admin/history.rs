//! The calls of the last few minutes, counted in steps of a few seconds, for the console's charts.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::state::{Gateway, Snapshot};
use crate::telemetry::{Outcome, Stats};

const STEP_DURATION: Duration = Duration::from_secs(5);
const MAX_STEPS: usize = 60;

#[derive(Default)]
pub struct History {
    /// The oldest step is first.
    steps: Mutex<VecDeque<Step>>,
}

impl History {
    pub fn start(gateway: &Arc<Gateway>) -> Arc<Self> {
        let history = Arc::new(Self::default());
        tokio::spawn(sample(Arc::downgrade(&history), gateway.clone()));
        history
    }

    /// The chart's points for one server, or for all of them together.
    pub fn points(&self, snapshot: &Snapshot, id: Option<&str>) -> Value {
        let server = id.map(|id| ServerKey::of(id.into(), snapshot));
        let points: Vec<Value> = self.steps.lock().iter().map(|step| step.total(server.as_ref()).to_point()).collect();
        json!({"step_seconds": STEP_DURATION.as_secs(), "steps": MAX_STEPS, "points": points})
    }

    fn push(&self, step: Step) {
        let mut steps = self.steps.lock();
        steps.push_back(step);
        if steps.len() > MAX_STEPS {
            steps.pop_front();
        }
    }
}

/// Adds a step at each interval, until the history is dropped.
async fn sample(history: Weak<History>, gateway: Arc<Gateway>) {
    let mut previous = Totals::default();
    loop {
        tokio::time::sleep(STEP_DURATION).await;
        let Some(history) = history.upgrade() else { return };
        let current = totals(&gateway.snapshot.load_full());
        history.push(Step::between(&previous, &current));
        previous = current;
    }
}

/// The owner tells a deleted tenant from a later one with its id.
#[derive(Clone, PartialEq, Eq, Hash)]
struct ServerKey {
    id: Arc<str>,
    owner: Option<Arc<str>>,
}

impl ServerKey {
    fn of(id: Arc<str>, snapshot: &Snapshot) -> Self {
        let owner = snapshot.servers.summary(&id).and_then(|entry| entry.origin.owner());
        Self { id, owner: owner.map(Arc::from) }
    }
}

/// The counts since the start, for each server that has had a call.
type Totals = HashMap<ServerKey, CallCounts>;

fn totals(snapshot: &Snapshot) -> Totals {
    let mut totals = Totals::default();
    for (id, stats) in snapshot.servers.stats() {
        let counts = CallCounts::of(stats);
        if counts.calls > 0 {
            totals.insert(ServerKey::of(id.clone(), snapshot), counts);
        }
    }
    totals
}

/// The calls of one interval.
struct Step {
    /// Servers that had no call in the interval are left out.
    servers: Vec<(ServerKey, CallCounts)>,
}

impl Step {
    fn between(previous: &Totals, current: &Totals) -> Self {
        let mut servers = Vec::new();
        for (key, counts) in current {
            let increase = counts.since(previous.get(key).copied().unwrap_or_default());
            if increase.calls > 0 {
                servers.push((key.clone(), increase));
            }
        }
        Self { servers }
    }

    fn total(&self, server: Option<&ServerKey>) -> CallCounts {
        let mut total = CallCounts::default();
        for (key, counts) in &self.servers {
            if server.is_none_or(|server| server == key) {
                total.calls += counts.calls;
                total.failures += counts.failures;
                total.microseconds += counts.microseconds;
            }
        }
        total
    }
}

#[derive(Clone, Copy, Default)]
struct CallCounts {
    calls: u64,
    /// The calls that neither succeeded nor were declined by their caller.
    failures: u64,
    /// The time that all the calls took.
    microseconds: u64,
}

impl CallCounts {
    fn of(stats: &Stats) -> Self {
        let calls = stats.ended_calls();
        let successes = stats.calls(Outcome::Ok) + stats.calls(Outcome::Declined);
        Self { calls, failures: calls.saturating_sub(successes), microseconds: stats.total_time().as_micros() as u64 }
    }

    fn since(self, earlier: Self) -> Self {
        Self {
            calls: self.calls.saturating_sub(earlier.calls),
            failures: self.failures.saturating_sub(earlier.failures),
            microseconds: self.microseconds.saturating_sub(earlier.microseconds),
        }
    }

    fn to_point(self) -> Value {
        let mean_ms = if self.calls == 0 { None } else { Some(self.microseconds as f64 / 1000.0 / self.calls as f64) };
        json!({"calls": self.calls, "failures": self.failures, "mean_ms": mean_ms})
    }
}
