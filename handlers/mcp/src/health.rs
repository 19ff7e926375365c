//! What is known of whether one child process, or one HTTP+SSE stream, still works.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// So many calls in a row must time out before a child that still lists its tools counts as hung.
const STUCK_TIMEOUTS: usize = 5;

#[derive(Default)]
pub(crate) struct Health {
    /// Cancelling this ends the process or the stream.
    pub hung: CancellationToken,
    is_being_checked: AtomicBool,
    timeouts: Mutex<Timeouts>,
}

/// The calls that have timed out since one was last answered.
#[derive(Default)]
struct Timeouts {
    /// How many calls had been answered before these.
    answered_calls: u64,
    count: usize,
    first_tool: String,
    has_other_tool: bool,
}

impl Health {
    /// Returns false if a check is under way already.
    pub fn begin_check(&self) -> bool {
        !self.is_being_checked.swap(true, Ordering::Relaxed)
    }

    pub fn end_check(&self) {
        self.is_being_checked.store(false, Ordering::Relaxed);
    }

    pub fn record_timeout(&self, tool: &str, answered_calls: u64) {
        let mut timeouts = self.timeouts.lock();
        if timeouts.count == 0 || timeouts.answered_calls != answered_calls {
            *timeouts = Timeouts { answered_calls, first_tool: tool.to_owned(), ..Timeouts::default() };
        }
        timeouts.count += 1;
        timeouts.has_other_tool |= timeouts.first_tool != tool;
    }

    /// One slow tool says nothing about the others, however often it is called.
    pub fn answers_no_calls(&self, answered_calls: u64) -> bool {
        let timeouts = self.timeouts.lock();
        timeouts.answered_calls == answered_calls && timeouts.count >= STUCK_TIMEOUTS && timeouts.has_other_tool
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_takes_timeouts_of_several_tools_with_no_answer_between_them() {
        let health = Health::default();
        (0..20).for_each(|_| health.record_timeout("slow", 3));
        assert!(!health.answers_no_calls(3));
        health.record_timeout("quick", 3);
        assert!(health.answers_no_calls(3));
        assert!(!health.answers_no_calls(4));
        health.record_timeout("quick", 4);
        assert!(!health.answers_no_calls(4));
    }
}
