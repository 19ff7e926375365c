//! The last minutes of calls in steps, for the console's charts.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::state::Gateway;
use crate::telemetry::{Outcome, Stats};

const STEP: Duration = Duration::from_secs(5);
const STEPS: usize = 60;

/// Calls, those of them that did not succeed, and the microseconds that they took.
type Counts = [u64; 3];

/// Only the servers that were called in it.
type Step = Vec<(Arc<str>, Counts)>;

/// Oldest first.
#[derive(Default)]
pub struct History(Mutex<VecDeque<Step>>);

fn counts(stats: &Stats) -> Counts {
    let calls = stats.all_calls();
    [
        calls,
        calls.saturating_sub(stats.calls(Outcome::Ok) + stats.calls(Outcome::AwaitingInput)),
        stats.total_time().as_micros() as u64,
    ]
}

impl History {
    pub fn start(gateway: &Arc<Gateway>) -> Arc<Self> {
        let history = Arc::new(Self::default());
        tokio::spawn(sample(Arc::downgrade(&history), gateway.clone()));
        history
    }

    /// Of one server, or of all.
    pub fn points(&self, server: Option<&str>) -> Value {
        let point = |step: &Step| {
            let own = step.iter().filter(|(id, _)| server.is_none_or(|server| *server == **id));
            let [calls, failures, time] =
                own.fold([0; 3], |sum, (_, counts)| std::array::from_fn(|it| sum[it] + counts[it]));
            json!({"calls": calls, "failures": failures, "mean_ms": (calls > 0).then(|| time as f64 / 1000.0 / calls as f64)})
        };
        json!({"step_seconds": STEP.as_secs(), "steps": STEPS, "points": self.0.lock().iter().map(point).collect::<Value>()})
    }
}

async fn sample(history: Weak<History>, gateway: Arc<Gateway>) {
    let mut before = HashMap::<Arc<str>, Counts>::default();
    loop {
        tokio::time::sleep(STEP).await;
        let Some(history) = history.upgrade() else { return };
        let snapshot = gateway.snapshot.load_full();
        let now = snapshot
            .servers
            .iter()
            .filter_map(|(id, entry)| Some((id.clone(), counts(&entry.server.as_ref()?.profile.stats))));
        let now: HashMap<_, _> = now.filter(|(_, counts)| counts[0] > 0).collect();
        let growth = |(id, counts): (&Arc<str>, &Counts)| {
            let earlier = before.get(id).copied().unwrap_or_default();
            (id.clone(), std::array::from_fn(|it| counts[it].saturating_sub(earlier[it])))
        };
        let mut steps = history.0.lock();
        steps.push_back(now.iter().map(growth).filter(|(_, counts): &(_, Counts)| counts[0] > 0).collect());
        if steps.len() > STEPS {
            steps.pop_front();
        }
        before = now;
    }
}
