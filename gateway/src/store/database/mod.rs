//! What must outlast a process: in SQLite, or in PostgreSQL where replicas share it.
//!
//! Both run the same statements, which use only `TEXT` and `BIGINT`. Times are in seconds since 1970. Secrets arrive
//! here hashed or sealed.
//!
//! A query names its columns. A newer process may add one, and sqlx's SQLite driver panics when the rows of a prepared
//! statement grow.

mod api_keys;
mod approvals;
mod blocks;
mod changes;
mod connections;
#[cfg(test)]
mod contract;
mod engine;
mod error;
mod expiry;
mod handle;
mod leases;
mod migrations;
mod paging;
mod registrations;
mod retry;
mod running_tasks;
mod server_ref;
mod sign_ins;
mod specs;
mod spent;
mod tasks;
mod tenants;
mod tickets;
mod usage;

pub use api_keys::ApiKeyRow;
pub use approvals::{ApprovalRow, ApprovalState, Insertion, MAX_PENDING_OF_CALLER};
pub use blocks::Block;
pub use changes::{Change, Changes, Topic};
pub use connections::{ConnectionKey, ConnectionRow};
pub use engine::Location;
pub use error::DatabaseError;
pub use handle::{Database, timestamp};
pub use leases::{Leased, Leases};
pub use paging::Page;
pub use registrations::RegistrationRow;
pub use retry::until_stored;
pub use running_tasks::{RunningTask, RunningTasks};
pub use server_ref::ServerRef;
pub use sign_ins::SignInRow;
pub use specs::SpecVersion;
pub use tasks::{TaskRow, TaskState};
pub use tenants::TenantRow;
pub use usage::{Counts, DAY, Group, Grouping, HOUR, MAX_BATCH_ROWS, UsageKey, UsageQuery, UsageRow};
