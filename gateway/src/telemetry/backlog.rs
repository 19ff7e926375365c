//! Sharing a queue of lines or spans between servers, while its destination is behind.

use foldhash::HashMap;

/// This holds about 250,000 audit records.
const CAPACITY_BYTES: usize = 64 << 20;
/// While less than this is pending, every line is taken and nothing is counted.
const UNCOUNTED_BYTES: usize = 1 << 20;
/// A line is large if it has more than this. A server may also hold this much, however little is free.
const SMALL_BYTES: usize = 64 << 10;
/// What the small shares may take beyond the capacity.
const RESERVE_BYTES: usize = 16 << 20;
pub(super) const MAX_PENDING_BYTES: usize = CAPACITY_BYTES + RESERVE_BYTES;

/// How many of the pending bytes are each server's.
#[derive(Debug, Default)]
pub(super) struct Backlog(HashMap<Box<str>, usize>);

impl Backlog {
    /// Whether a line of `length` bytes may join those that are `pending`. If so, it is counted.
    ///
    /// A server holds no more than is still free, so any number of them leave room for one more. Large lines stop
    /// earlier, and so leave room for the same server's plain ones.
    #[inline]
    pub fn admits(&mut self, server: Option<&str>, length: usize, pending: usize) -> bool {
        if pending + length <= UNCOUNTED_BYTES {
            return true;
        }
        let Some(server) = server else { return pending <= CAPACITY_BYTES };
        let held = self.0.get(server).copied().unwrap_or(0) + length;
        let free = CAPACITY_BYTES.saturating_sub(pending);
        let share = if length > SMALL_BYTES { free / 2 } else { free };
        let is_in_reserve = held <= SMALL_BYTES && pending < MAX_PENDING_BYTES;
        if held > share && pending > UNCOUNTED_BYTES && !is_in_reserve {
            return false;
        }
        if let Some(counted) = self.0.get_mut(server) {
            *counted = held;
        } else {
            self.0.insert(server.into(), held);
        }
        true
    }

    /// Notes that `length` bytes of `server` are no longer pending.
    pub fn release(&mut self, server: &str, length: usize) {
        match self.0.get_mut(server) {
            Some(held) if *held > length => *held -= length,
            _ => drop(self.0.remove(server)),
        }
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floods_of_any_line_length_leave_room_for_another_server() {
        for length in [300, SMALL_BYTES, 8 << 20] {
            let mut backlog = Backlog::default();
            let mut pending = 0;
            for flood in (0..30).map(|number| number.to_string()) {
                while backlog.admits(Some(&flood), length, pending) {
                    pending += length;
                }
            }
            assert!(pending <= CAPACITY_BYTES + RESERVE_BYTES);
            assert!((0..200).all(|line| backlog.admits(Some("quiet"), 300, pending + line * 300)), "{length}");
        }
    }
}
