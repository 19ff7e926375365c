//! A count of the steps that the work on this thread may still take. A step is roughly 10 ns.
//!
//! It is kept by the thread because the work runs inside libraries, whose callbacks are given no context. Once spent it
//! stays spent, and the result of the work is discarded. So work that cannot return an error ends as soon as it can,
//! with any answer.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

const UNLIMITED: usize = usize::MAX;
const SPENT: usize = 0;
/// The cancel flag is read once in this many steps.
const STEPS_PER_LOOK: usize = 1 << 12;

thread_local! {
    /// One more than the steps that are left, so that a budget can be used up exactly without being [`SPENT`].
    static LEFT: Cell<usize> = const { Cell::new(UNLIMITED) };
    static CANCEL_FLAG: RefCell<Option<Arc<AtomicBool>>> = const { RefCell::new(None) };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it takes more work than one call may")]
pub struct OverBudget;

/// Fails if fewer steps are left, or the work has been cancelled. Where no budget is set, it always succeeds.
#[inline]
pub fn spend(steps: usize) -> Result<(), OverBudget> {
    let before = LEFT.get();
    if before == UNLIMITED {
        return Ok(());
    }
    let mut left = before.saturating_sub(steps);
    if left / STEPS_PER_LOOK != before / STEPS_PER_LOOK && is_cancelled() {
        left = SPENT;
    }
    LEFT.set(left);
    if left == SPENT { Err(OverBudget) } else { Ok(()) }
}

#[inline]
pub fn is_spent() -> bool {
    LEFT.get() == SPENT
}

/// Runs `work` with at most `steps`. They also count against a budget that is set already.
#[inline]
pub fn within<T>(steps: usize, work: impl FnOnce() -> T) -> Result<T, OverBudget> {
    let outer = LEFT.get();
    let scope = Scope { outer, granted: steps.saturating_add(1).min(outer).min(UNLIMITED - 1) };
    LEFT.set(scope.granted);
    let result = work();
    if is_spent() { Err(OverBudget) } else { Ok(result) }
}

/// As [`within`], and the budget is also spent soon after another thread sets `cancel_flag`.
pub fn within_or_until<T>(
    steps: usize,
    cancel_flag: Arc<AtomicBool>,
    work: impl FnOnce() -> T,
) -> Result<T, OverBudget> {
    let _outer = OuterFlag(CANCEL_FLAG.replace(Some(cancel_flag)));
    within(steps, work)
}

/// Runs `work` as if no budget were set, and the call could not be dropped.
pub fn exempt<T>(work: impl FnOnce() -> T) -> T {
    let _outer_flag = OuterFlag(CANCEL_FLAG.take());
    let _scope = Scope { outer: LEFT.replace(UNLIMITED), granted: UNLIMITED };
    work()
}

#[cold]
fn is_cancelled() -> bool {
    CANCEL_FLAG.with_borrow(|flag| flag.as_ref().is_some_and(|flag| flag.load(Relaxed)))
}

/// Puts the outer budget back, also after a panic.
struct Scope {
    outer: usize,
    granted: usize,
}

impl Drop for Scope {
    #[inline]
    fn drop(&mut self) {
        let used = if self.outer == UNLIMITED { 0 } else { self.granted - LEFT.get() };
        LEFT.set(self.outer - used);
    }
}

struct OuterFlag(Option<Arc<AtomicBool>>);

impl Drop for OuterFlag {
    fn drop(&mut self) {
        CANCEL_FLAG.set(self.0.take());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_a_budget_anything_can_be_spent() {
        assert_eq!(spend(usize::MAX), Ok(()));
        assert!(!is_spent());
    }

    #[test]
    fn a_budget_can_be_used_up_exactly() {
        assert_eq!(within(10, || spend(10)), Ok(Ok(())));
    }

    #[test]
    fn a_spent_budget_stays_spent_and_its_result_is_discarded() {
        let outcome = within(10, || {
            assert_eq!(spend(11), Err(OverBudget));
            assert_eq!(spend(0), Err(OverBudget));
            "allowed"
        });
        assert_eq!(outcome, Err(OverBudget));
        assert!(!is_spent());
    }

    #[test]
    fn an_inner_budget_counts_against_the_outer_one() {
        assert_eq!(within(100, || within(10, || spend(50))), Ok(Err(OverBudget)));
        assert_eq!(within(10, || within(100, || spend(50))), Err(OverBudget));
        assert_eq!(within(10, || [within(6, || spend(6)), within(6, || spend(6))]), Err(OverBudget));
    }

    #[test]
    fn exempt_work_spends_nothing() {
        assert_eq!(within(10, || exempt(|| spend(50)).and(spend(10))), Ok(Ok(())));
    }

    #[test]
    fn cancelled_work_runs_out() {
        let outcome = within_or_until(usize::MAX, Arc::new(true.into()), || while spend(1).is_ok() {});
        assert_eq!(outcome, Err(OverBudget));
        assert_eq!(within(1 << 20, || spend(1 << 19)), Ok(Ok(())));
    }
}
