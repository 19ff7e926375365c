//! One circuit, which covers some of a source's calls.
//!
//! While it is *closed*, every call passes. A run of failures makes it *open*: calls are refused at once, except for a
//! few probes in each [`OPEN_PERIOD`].

use std::time::Duration;

use tokio::time::Instant;

use super::attempt::Digests;

/// A circuit opens after no fewer than this many failures in a row.
pub(super) const FAILURE_THRESHOLD: u32 = 10;
pub(super) const OPEN_PERIOD: Duration = Duration::from_secs(2);
/// With this many, not even one caller's failures and one tool's together look like an outage.
const WITNESSES: usize = 3;

/// The calls that a circuit covers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Scope {
    Source,
    /// Only failures to connect count here.
    Address(u64),
    Tool(u64),
    Caller {
        tool: u64,
        caller: u64,
    },
}

impl Scope {
    pub fn all_of(call: Digests) -> [Self; 4] {
        let Digests { address, tool, caller, .. } = call;
        [Self::Source, Self::Address(address), Self::Tool(tool), Self::Caller { tool, caller }]
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Source => "all calls",
            Self::Address(_) => "all calls to this address",
            Self::Tool(_) => "all calls of this tool",
            Self::Caller { .. } => "this caller's calls of this tool",
        }
    }

    fn witnesses_needed(self) -> usize {
        match self {
            Self::Source | Self::Tool(_) => WITNESSES,
            Self::Address(_) | Self::Caller { .. } => 1,
        }
    }

    /// Whether no one caller, and no one tool among several, explains both failures.
    fn are_independent(self, one: &Digests, other: &Digests) -> bool {
        one.witness != other.witness && (self != Self::Source || one.tool != other.tool)
    }
}

pub(super) struct Circuit {
    failures: u32,
    pub last_failure: Instant,
    /// Failed calls that are all independent of each other.
    witnesses: Vec<Digests>,
    /// This is set while the circuit is open.
    probes: Option<Probes>,
}

/// Each [`Lane`] has one probe in a period, so calls that go on failing cannot take those of calls that would succeed.
struct Probes {
    due: [Instant; 3],
    /// The calls that opened the circuit or probed it within the last two periods.
    suspects: Vec<(Digests, Instant)>,
}

#[derive(Clone, Copy)]
enum Lane {
    SuspectCaller,
    SuspectTool,
    Unsuspected,
}

impl Circuit {
    pub fn new(now: Instant) -> Self {
        Self { failures: 0, last_failure: now, witnesses: Vec::new(), probes: None }
    }

    pub fn is_open(&self) -> bool {
        self.probes.is_some()
    }

    pub fn record_failure(&mut self, scope: Scope, call: Digests, now: Instant) {
        self.last_failure = now;
        if self.is_open() {
            return;
        }
        self.failures = self.failures.saturating_add(1);
        let needed = scope.witnesses_needed();
        if self.witnesses.len() < needed && self.witnesses.iter().all(|other| scope.are_independent(&call, other)) {
            self.witnesses.push(call);
        }
        if self.failures >= FAILURE_THRESHOLD && self.witnesses.len() == needed {
            let suspects = self.witnesses.iter().chain([&call]).map(|suspect| (*suspect, now)).collect();
            // A call that has had no part in the failures is tried at once.
            self.probes = Some(Probes { due: [now + OPEN_PERIOD, now, now], suspects });
        }
    }

    /// How long it is until `call` may pass.
    pub fn wait(&self, call: Digests, now: Instant) -> Duration {
        match &self.probes {
            Some(probes) => probes.due[probes.lane(call, now) as usize].saturating_duration_since(now),
            None => Duration::ZERO,
        }
    }

    /// Notes that `call` passes, which makes it a probe if the circuit is open.
    pub fn pass(&mut self, call: Digests, now: Instant) {
        let Some(probes) = &mut self.probes else { return };
        probes.due[probes.lane(call, now) as usize] = now + OPEN_PERIOD;
        // The call is a suspect from now on, and must not get a second probe as that.
        probes.due[Lane::SuspectCaller as usize] = now + OPEN_PERIOD;
        probes.suspects.retain(|(_, since)| is_recent(*since, now));
        probes.suspects.push((call, now));
    }
}

impl Probes {
    fn lane(&self, call: Digests, now: Instant) -> Lane {
        let mut lane = Lane::Unsuspected;
        for (suspect, _) in self.suspects.iter().filter(|(_, since)| is_recent(*since, now)) {
            if suspect.caller == call.caller {
                return Lane::SuspectCaller;
            }
            if suspect.tool == call.tool {
                lane = Lane::SuspectTool;
            }
        }
        lane
    }
}

fn is_recent(since: Instant, now: Instant) -> bool {
    now < since + 2 * OPEN_PERIOD
}
