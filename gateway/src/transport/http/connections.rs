//! The bound on a listener's connections. When it is reached, one that can be spared is closed for each new one.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use parking_lot::Mutex;

use super::watchdog::Activity;

/// Each unproven connection can hold a large unfinished head, so few may stay for longer than [`UNPROVEN_GRACE`].
const MAX_UNPROVEN: usize = 512;
const UNPROVEN_GRACE: Duration = Duration::from_secs(1);
/// Unproven connections are closed first while they are more than the bound divided by this. Below that they are
/// most likely newcomers.
const NEWCOMERS_DIVISOR: usize = 8;
/// How many connections are looked at to find one that can be closed.
const CANDIDATES: usize = 64;

pub struct Connections {
    max: usize,
    open: Mutex<Open>,
}

#[derive(Default)]
struct Open {
    next_id: u64,
    /// Those on which no server has answered an admitted caller yet, the oldest first.
    unproven: BTreeMap<u64, Unproven>,
    proven: IndexMap<u64, Arc<Activity>, foldhash::fast::RandomState>,
}

struct Unproven {
    activity: Arc<Activity>,
    opened: Instant,
}

/// One connection's place, which is free again when this is dropped.
pub struct Registration {
    connections: Arc<Connections>,
    id: u64,
    pub activity: Arc<Activity>,
}

impl Connections {
    pub fn new(max: usize) -> Arc<Self> {
        Arc::new(Self { max, open: Mutex::default() })
    }

    /// `None` if there is no room, and none can be made.
    pub fn register(self: &Arc<Self>) -> Option<Registration> {
        let mut open = self.open.lock();
        if open.unproven.len() + open.proven.len() >= self.max {
            let has_many_unproven = open.unproven.len() > self.max / NEWCOMERS_DIVISOR;
            let has_room = (has_many_unproven && open.close_unproven(Duration::ZERO))
                || open.close_idle()
                || open.close_unproven(Duration::ZERO);
            if !has_room {
                return None;
            }
        }
        while open.unproven.len() >= MAX_UNPROVEN && open.close_unproven(UNPROVEN_GRACE) {}

        let id = open.next_id;
        open.next_id += 1;
        let activity = Arc::new(Activity::default());
        open.unproven.insert(id, Unproven { activity: activity.clone(), opened: Instant::now() });
        Some(Registration { connections: self.clone(), id, activity })
    }
}

impl Open {
    /// Closes the oldest unproven connection that no request is being worked on for, if it has `min_age`.
    fn close_unproven(&mut self, min_age: Duration) -> bool {
        let oldest = self.unproven.iter().find(|(_, connection)| !connection.activity.is_at_work());
        let Some((&id, connection)) = oldest else { return false };
        if connection.opened.elapsed() < min_age {
            return false;
        }
        connection.activity.evict();
        self.unproven.remove(&id);
        true
    }

    fn close_idle(&mut self) -> bool {
        for _ in 0..CANDIDATES.min(self.proven.len() * 4) {
            let position = fastrand::usize(..self.proven.len());
            if self.proven[position].is_idle() {
                self.proven[position].evict();
                self.proven.swap_remove_index(position);
                return true;
            }
        }
        false
    }
}

impl Registration {
    /// Notes that a server has answered an admitted caller on this connection.
    pub fn prove(&self) {
        if self.activity.mark_proven() {
            let mut open = self.connections.open.lock();
            if let Some(connection) = open.unproven.remove(&self.id) {
                open.proven.insert(self.id, connection.activity);
            }
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut open = self.connections.open.lock();
        open.unproven.remove(&self.id);
        open.proven.swap_remove(&self.id);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use http::Version;

    use super::*;

    fn is_evicted(registration: &Registration) -> bool {
        registration.activity.evicted().now_or_never().is_some()
    }

    #[test]
    fn silent_connections_make_room_before_those_of_callers() {
        let connections = Connections::new(16);
        let idle = connections.register().unwrap();
        idle.prove();
        let busy = connections.register().unwrap();
        let _request = busy.activity.begin_request(Version::HTTP_11);
        let silent: Vec<_> = (0..100).map(|_| connections.register().unwrap()).collect();
        assert!(!is_evicted(&idle) && !is_evicted(&busy));
        assert_eq!(silent.iter().take_while(|connection| is_evicted(connection)).count(), 86);
    }

    #[test]
    fn idle_connections_make_room_for_newcomers_and_busy_ones_never_do() {
        let connections = Connections::new(16);
        let idle: Vec<_> = (0..16).map(|_| connections.register().unwrap()).collect();
        idle.iter().for_each(Registration::prove);
        let first = connections.register().unwrap();
        let second = connections.register().unwrap();
        assert!(!is_evicted(&first) && !is_evicted(&second));

        let all = idle.iter().chain([&first, &second]);
        let _requests: Vec<_> = all.map(|connection| connection.activity.begin_request(Version::HTTP_11)).collect();
        assert!(connections.register().is_none());
    }
}
