//! Bounding the audit lines that can be caused by someone who is not let in.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;

const WINDOW: Duration = Duration::from_secs(10);
/// For all servers together. One may have as many as are still free, and so at most half.
const LINES_PER_WINDOW: usize = 1000;

#[derive(Default)]
pub(super) struct Strangers(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    window_began: Option<Instant>,
    lines: usize,
    servers: HashMap<Box<str>, Share>,
    /// In all windows.
    suppressed: u64,
}

#[derive(Default)]
struct Share {
    lines: usize,
    is_used_up: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Allowance {
    Granted,
    /// This is the server's first line of the window that is left out.
    JustUsedUp,
    UsedUp,
}

impl Strangers {
    /// `server` is one that exists, since each is remembered for the window.
    pub fn take(&self, server: &str) -> Allowance {
        self.0.lock().take(server, Instant::now())
    }

    pub fn suppressed(&self) -> u64 {
        self.0.lock().suppressed
    }
}

impl Counts {
    fn take(&mut self, server: &str, now: Instant) -> Allowance {
        if self.window_began.is_none_or(|began| now.saturating_duration_since(began) >= WINDOW) {
            *self = Self { window_began: Some(now), suppressed: self.suppressed, ..Self::default() };
        }
        let share = self.servers.entry(server.into()).or_default();
        if share.lines + self.lines < LINES_PER_WINDOW {
            share.lines += 1;
            self.lines += 1;
            return Allowance::Granted;
        }
        self.suppressed += 1;
        if std::mem::replace(&mut share.is_used_up, true) { Allowance::UsedUp } else { Allowance::JustUsedUp }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_leaves_room_for_other_servers_and_ends_with_its_window() {
        let (mut counts, now) = (Counts::default(), Instant::now());
        assert!((0..LINES_PER_WINDOW / 2).all(|_| counts.take("loud", now) == Allowance::Granted));
        assert_eq!([counts.take("loud", now), counts.take("loud", now)], [Allowance::JustUsedUp, Allowance::UsedUp]);
        assert_eq!(counts.take("quiet", now), Allowance::Granted);
        assert_eq!(counts.take("loud", now + WINDOW), Allowance::Granted);
        assert_eq!(counts.suppressed, 2);
    }
}
