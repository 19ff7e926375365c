//! What must be counted or remembered between requests: in memory, in Redis, or in the database.

mod connection;
#[cfg(test)]
mod contract;
mod counters;
pub mod database;
mod key;
mod pubsub;
mod redis;
mod redis_sessions;
mod scripts;
mod sessions;
mod subscribers;
mod tickets;

pub use counters::{Counters, MemoryCounters, Quota, Verdict};
pub use key::{Key, key};
pub use pubsub::{MAX_SHARED_MESSAGE, PubSub};
pub use redis::{Redis, Unavailable};
use sessions::MemorySessions;
pub use sessions::{Change, Fields, Lease, Sessions};
pub use subscribers::Subscriber;
use tickets::MemoryRecords;
pub use tickets::{TicketState, Tickets};

/// One back end for each job.
pub struct Store {
    pub counters: Box<dyn Counters>,
    /// Counts for this replica alone, while `counters` is unavailable.
    pub fallback_counters: MemoryCounters,
    pub sessions: Box<dyn Sessions>,
    pub tickets: Tickets,
    pub pubsub: PubSub,
    redis: Option<Redis>,
}

impl Store {
    pub fn new(redis: Option<Redis>) -> Self {
        match redis {
            Some(redis) => Self {
                counters: Box::new(redis.clone()),
                fallback_counters: MemoryCounters::default(),
                sessions: Box::new(redis.clone()),
                tickets: Tickets::new(redis.clone()),
                pubsub: PubSub::shared(redis.clone()),
                redis: Some(redis),
            },
            None => Self {
                counters: Box::new(MemoryCounters::default()),
                fallback_counters: MemoryCounters::default(),
                sessions: Box::new(MemorySessions::default()),
                tickets: Tickets::new(MemoryRecords::default()),
                pubsub: PubSub::default(),
                redis: None,
            },
        }
    }

    /// A store without Redis, whose tickets this user's other processes see through a folder in `parent`, if one can be
    /// had there.
    pub fn with_tickets_in(parent: &std::path::Path) -> Self {
        #[cfg(unix)]
        match tickets::FolderRecords::open(parent) {
            Ok(records) => return Self { tickets: Tickets::new(records), ..Self::new(None) },
            Err(error) => tracing::debug!(%error, "tickets are kept in memory"),
        }
        Self::new(None)
    }

    /// A store without Redis, whose tickets all replicas see in PostgreSQL.
    pub fn with_tickets_in_postgres(database: std::sync::Arc<database::Database>) -> Self {
        Self { tickets: Tickets::new(tickets::PostgresRecords(database)), ..Self::new(None) }
    }

    /// Whether other replicas see what is stored here.
    pub fn is_shared(&self) -> bool {
        self.redis.is_some()
    }

    /// `None` where there is no Redis.
    pub fn redis_is_up(&self) -> Option<bool> {
        self.redis.as_ref().map(Redis::is_up)
    }
}
