//! The circuits of one source. A call passes only if all that cover it let it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use foldhash::HashMap;
use foldhash::quality::RandomState;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::attempt::{Attempt, Digests};
use super::circuit::{Circuit, Scope};
use super::health::Health;

/// Beyond this, the circuit whose last failure is the oldest is forgotten.
const MAX_CIRCUITS: usize = 256;
/// A circuit is forgotten this long after its last failure.
const MEMORY: Duration = Duration::from_secs(120);

/// The breaker refused a call.
#[derive(Clone, Copy, Debug)]
pub struct CircuitOpen {
    pub(crate) until_probe: Duration,
    /// Which calls it refuses.
    pub(crate) calls: &'static str,
}

/// Each source has its own, so that one server's failures never shut another out.
#[derive(Default)]
pub struct CircuitBreaker {
    /// Whether there are any circuits. This spares the usual call the lock and the digests.
    has_failures: AtomicBool,
    /// A circuit exists from a failure until the next success among its calls.
    circuits: Mutex<Circuits>,
    hasher: RandomState,
}

#[derive(Default)]
struct Circuits {
    by_scope: HashMap<Scope, Circuit>,
    swept: Option<Instant>,
}

impl CircuitBreaker {
    pub fn admit(&self, attempt: &Attempt<'_>) -> Result<(), CircuitOpen> {
        if !self.has_failures.load(Ordering::Relaxed) {
            return Ok(());
        }
        let (call, now) = (attempt.digests(&self.hasher), Instant::now());
        self.circuits.lock().admit(call, now)
    }

    /// Whether a circuit is open that covers more than one caller's calls.
    pub fn is_open(&self) -> bool {
        if !self.has_failures.load(Ordering::Relaxed) {
            return false;
        }
        let mut circuits = self.circuits.lock();
        circuits.sweep(Instant::now());
        circuits.by_scope.iter().any(|(scope, circuit)| circuit.is_open() && !matches!(scope, Scope::Caller { .. }))
    }

    pub fn record(&self, attempt: &Attempt<'_>, health: Health) {
        if health == Health::Unknown || (health == Health::Healthy && !self.has_failures.load(Ordering::Relaxed)) {
            return;
        }
        let (call, now) = (attempt.digests(&self.hasher), Instant::now());
        let mut circuits = self.circuits.lock();
        circuits.sweep(now);
        if health == Health::Healthy {
            circuits.record_success(attempt, call);
        } else {
            circuits.record_failure(attempt, call, health, now);
        }
        self.has_failures.store(!circuits.by_scope.is_empty(), Ordering::Relaxed);
    }
}

impl Circuits {
    fn admit(&mut self, call: Digests, now: Instant) -> Result<(), CircuitOpen> {
        let scopes = Scope::all_of(call);
        let waits = scopes.iter().filter_map(|scope| Some((self.by_scope.get(scope)?.wait(call, now), scope)));
        if let Some((until_probe, scope)) = waits.max_by_key(|(wait, _)| *wait)
            && !until_probe.is_zero()
        {
            return Err(CircuitOpen { until_probe, calls: scope.describe() });
        }
        for scope in scopes {
            if let Some(circuit) = self.by_scope.get_mut(&scope) {
                circuit.pass(call, now);
            }
        }
        Ok(())
    }

    fn record_success(&mut self, attempt: &Attempt<'_>, call: Digests) {
        for scope in Scope::all_of(call) {
            if !self.by_scope.remove(&scope).is_some_and(|circuit| circuit.is_open()) {
                continue;
            }
            tracing::info!(server = attempt.server, tool = attempt.tool, "the upstream answers again");
            // An outage is over, and it explains the failures that the narrower circuits have counted.
            match scope {
                Scope::Source | Scope::Address(_) => self.by_scope = HashMap::default(),
                Scope::Tool(_) => {
                    self.by_scope.retain(|other, _| !matches!(other, Scope::Caller { tool, .. } if *tool == call.tool));
                }
                Scope::Caller { .. } => {}
            }
        }
    }

    fn record_failure(&mut self, attempt: &Attempt<'_>, call: Digests, health: Health, now: Instant) {
        for scope in Scope::all_of(call) {
            match (scope, health) {
                (Scope::Address(_), Health::Unreachable) => {}
                (Scope::Address(_), _) => {
                    self.by_scope.remove(&scope);
                    continue;
                }
                // The source's other tools may be at other addresses.
                (Scope::Source, Health::Unreachable) => continue,
                _ => {}
            }
            let circuit = self.by_scope.entry(scope).or_insert_with(|| Circuit::new(now));
            let was_open = circuit.is_open();
            circuit.record_failure(scope, call, now);
            if circuit.is_open() && !was_open {
                tracing::warn!(
                    server = attempt.server,
                    tool = attempt.tool,
                    subject = attempt.caller.map(|caller| caller.subject.as_str()),
                    "the upstream keeps failing, so its circuit breaker is open for {}",
                    scope.describe()
                );
            }
        }
        while self.by_scope.len() > MAX_CIRCUITS {
            let others = self.by_scope.iter().filter(|(scope, _)| !Scope::all_of(call).contains(scope));
            let oldest = others.min_by_key(|(_, circuit)| circuit.last_failure);
            let Some((&scope, _)) = oldest else { break };
            self.by_scope.remove(&scope);
        }
    }

    /// Forgets old failures, at most once in a second.
    fn sweep(&mut self, now: Instant) {
        if self.swept.is_some_and(|swept| now < swept + Duration::from_secs(1)) {
            return;
        }
        self.swept = Some(now);
        self.by_scope.retain(|_, circuit| now < circuit.last_failure + MEMORY);
        self.by_scope.shrink_to_fit();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tokio::time::advance;
    use toolgate_core::caller::Proof;
    use toolgate_core::{Arguments, Caller};

    use super::*;
    use crate::breaker::attempt::Input;
    use crate::breaker::circuit::{FAILURE_THRESHOLD, OPEN_PERIOD};

    const TOOLS: [&str; 3] = ["get", "list", "report"];

    /// Makes a call that ends with `health` if it is admitted, and says whether it was. `who` is a subject, or the
    /// arguments of an anonymous call. A tool that is named `far` has an address of its own.
    fn call(breaker: &CircuitBreaker, who: &str, tool: &str, health: Health) -> bool {
        let is_anonymous = who.starts_with('{');
        let caller = Caller::new(json!({"sub": who}), Proof::Asserted);
        let text = if is_anonymous { who } else { "{}" };
        let arguments = Arguments::parse(&text.to_owned().into(), 8).unwrap();
        let attempt = Attempt {
            server: "s",
            address: if tool == "far" { "far" } else { "near" },
            tool,
            caller: if is_anonymous { None } else { Some(&caller) },
            input: Input::Arguments(&arguments),
        };
        let is_admitted = breaker.admit(&attempt).is_ok();
        if is_admitted {
            breaker.record(&attempt, health);
        }
        is_admitted
    }

    /// Whether all of several calls at once would be admitted, which probes alone do not achieve.
    fn is_closed_for(breaker: &CircuitBreaker, who: &str, tool: &str) -> bool {
        (0..5).all(|_| call(breaker, who, tool, Health::Unknown))
    }

    fn outage(breaker: &CircuitBreaker) {
        for number in 0..30 {
            call(breaker, &format!("user-{number}"), TOOLS[number % 3], Health::Failing);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn an_open_circuit_admits_one_probe_in_each_period_until_the_upstream_answers() {
        let breaker = CircuitBreaker::default();
        for _ in 0..FAILURE_THRESHOLD {
            assert!(call(&breaker, "ann", "get", Health::Unknown));
            assert!(call(&breaker, "ann", "get", Health::Failing));
        }
        assert!(!call(&breaker, "ann", "get", Health::Healthy));
        for pause in [OPEN_PERIOD, 5 * OPEN_PERIOD] {
            advance(pause).await;
            assert!(call(&breaker, "ann", "get", Health::Failing));
            assert!(!call(&breaker, "ann", "get", Health::Healthy));
        }
        advance(OPEN_PERIOD).await;
        assert!(call(&breaker, "ann", "get", Health::Healthy));
        assert!(is_closed_for(&breaker, "ann", "get"));
    }

    #[tokio::test(start_paused = true)]
    async fn one_callers_failures_and_one_tools_together_leave_the_rest_alone() {
        let breaker = CircuitBreaker::default();
        for number in 0..100 {
            call(&breaker, "ann", TOOLS[number % 3], Health::Failing);
            call(&breaker, &format!("user-{number}"), "report", Health::Failing);
        }
        assert!(is_closed_for(&breaker, "bob", "get") && is_closed_for(&breaker, "user-1", "list"));
        assert!(!is_closed_for(&breaker, "ann", "get") && !is_closed_for(&breaker, "bob", "report"));
    }

    #[tokio::test(start_paused = true)]
    async fn failing_arguments_on_an_anonymous_server_stop_only_their_own_repetition() {
        let breaker = CircuitBreaker::default();
        for number in 0..1000 {
            advance(Duration::from_millis(1)).await;
            call(&breaker, &format!(r#"{{"id":"bad-{number}"}}"#), TOOLS[number % 3], Health::Failing);
            call(&breaker, r#"{"id":"bad"}"#, "get", Health::Failing);
            call(&breaker, "{}", "report", Health::Failing);
        }
        assert!(is_closed_for(&breaker, r#"{"id":7}"#, "get") && is_closed_for(&breaker, "{}", "list"));
        assert!(!is_closed_for(&breaker, r#"{"id":"bad"}"#, "get"));

        call(&breaker, "{}", "list", Health::Failing);
        assert!(!is_closed_for(&breaker, r#"{"id":8}"#, "other"));
    }

    #[tokio::test(start_paused = true)]
    async fn an_outage_stops_new_callers_and_tools_and_one_success_ends_it_for_all() {
        let breaker = CircuitBreaker::default();
        outage(&breaker);
        assert!(!is_closed_for(&breaker, "bob", "other"));
        advance(OPEN_PERIOD).await;
        assert!(call(&breaker, "cy", "get", Health::Healthy));
        assert!(TOOLS.iter().all(|tool| is_closed_for(&breaker, "user-1", tool)));
    }

    #[tokio::test(start_paused = true)]
    async fn a_caller_who_goes_on_failing_cannot_keep_the_circuit_open() {
        let breaker = CircuitBreaker::default();
        outage(&breaker);
        for _ in 0..4 {
            advance(OPEN_PERIOD).await;
            for tool in TOOLS.repeat(3) {
                call(&breaker, "ann", tool, Health::Failing);
            }
        }
        assert!(call(&breaker, "bob", "get", Health::Healthy));
        assert!(is_closed_for(&breaker, "cy", "list"));
    }

    #[tokio::test(start_paused = true)]
    async fn failures_to_connect_stop_all_calls_to_that_address_and_no_others() {
        let breaker = CircuitBreaker::default();
        for number in 0..FAILURE_THRESHOLD {
            call(&breaker, &format!(r#"{{"id":{number}}}"#), "far", Health::Unreachable);
        }
        assert!(!is_closed_for(&breaker, "{}", "far"));
        assert!(is_closed_for(&breaker, "{}", "get"));
    }

    #[tokio::test(start_paused = true)]
    async fn failures_take_bounded_room_and_are_forgotten() {
        let breaker = CircuitBreaker::default();
        for number in 0..4 * MAX_CIRCUITS {
            call(&breaker, "ann", &format!("tool-{number}"), Health::Failing);
        }
        assert_eq!(breaker.circuits.lock().by_scope.len(), MAX_CIRCUITS);
        advance(MEMORY).await;
        call(&breaker, "bob", "get", Health::Healthy);
        assert!(!breaker.has_failures.load(Ordering::Relaxed));
    }
}
