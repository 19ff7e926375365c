//! Assembling servers beside the supervisor, so that a huge one does not hold up the restrictions of the others.

use std::collections::VecDeque;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use foldhash::HashSet;
use parking_lot::Mutex;

use super::tracked::{Tracked, TrackedServers};
use super::waiting::Wait;
use crate::load::events::{Event, Events};
use crate::load::validate::Globals;

const BUILD_TIMEOUT: Duration = Duration::from_secs(1);

/// The servers that one thread has yet to build. `None` once the supervisor has stopped waiting for them.
type Queue = Arc<Mutex<Option<VecDeque<Tracked>>>>;

pub struct Builder {
    events: Events,
    sender: mpsc::Sender<Tracked>,
    built: mpsc::Receiver<Tracked>,
    /// A server has one build at a time, however often it changes.
    building: HashSet<Arc<str>>,
}

impl Builder {
    pub fn new(events: Events) -> Self {
        let (sender, built) = mpsc::channel();
        Self { events, sender, built, building: HashSet::default() }
    }

    /// Assembles the chosen servers. One that is not done in time takes on its new rules now, and the rest later.
    pub fn assemble(
        &mut self,
        servers: &mut TrackedServers,
        is_chosen: impl Fn(&str) -> bool,
        globals: &Globals,
        wait: Wait,
    ) {
        if wait != Wait::Brief {
            for tracked in servers.values_mut().filter(|tracked| is_chosen(&tracked.definition.id)) {
                tracked.assemble(globals);
            }
            return;
        }
        while let Ok(built) = self.built.try_recv() {
            self.accept(built, servers, globals);
        }
        let mut due = VecDeque::new();
        for (id, tracked) in servers.iter() {
            if is_chosen(id) && tracked.is_due(globals) && self.building.insert(id.clone()) {
                due.push_back(tracked.clone());
            }
        }
        if !due.is_empty() {
            self.build(due, servers, globals);
        }
        for tracked in servers.values_mut().filter(|tracked| is_chosen(&tracked.definition.id)) {
            tracked.restrict_unless_assembled(globals);
        }
    }

    /// One thread builds them in turn, so that servers with the same spec share what is derived from it.
    fn build(&mut self, due: VecDeque<Tracked>, servers: &mut TrackedServers, globals: &Globals) {
        let mut awaited: HashSet<Arc<str>> = due.iter().map(|tracked| tracked.definition.id.clone()).collect();
        let queue = Arc::new(Mutex::new(Some(due)));
        self.spawn(queue.clone(), globals.clone());
        let deadline = Instant::now() + BUILD_TIMEOUT;
        while !awaited.is_empty() {
            let Ok(built) = self.built.recv_timeout(deadline.saturating_duration_since(Instant::now())) else {
                // The slow one keeps the thread, and those behind it get another in the next round.
                for tracked in queue.lock().take().unwrap_or_default() {
                    self.building.remove(&tracked.definition.id);
                }
                return self.events.send(Event::FeedChanged);
            };
            awaited.remove(&built.definition.id);
            self.accept(built, servers, globals);
        }
    }

    fn spawn(&self, queue: Queue, globals: Globals) {
        let (sender, events) = (self.sender.clone(), self.events.clone());
        tokio::task::spawn_blocking(move || {
            loop {
                let next = match &mut *queue.lock() {
                    Some(waiting) => waiting.pop_front(),
                    None => return events.send(Event::FeedChanged),
                };
                let Some(mut tracked) = next else { return };
                tracked.assemble(&globals);
                // Nobody listens once the supervisor has stopped.
                let _ = sender.send(tracked);
            }
        });
    }

    fn accept(&mut self, built: Tracked, servers: &mut TrackedServers, globals: &Globals) {
        self.building.remove(&built.definition.id);
        if let Some(tracked) = servers.get_mut(&built.definition.id) {
            tracked.take_over(built, globals);
        }
    }
}
