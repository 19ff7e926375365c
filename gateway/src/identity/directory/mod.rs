//! What the database says of callers, kept in memory so that no call waits for it.

mod connection;
mod connection_cache;
mod following;
mod key_file;
mod records;
mod registration;
mod resealing;
mod tenant;
mod tenant_inbox;

pub(super) use connection::{Connection, IssuedTo, Origins};
pub(super) use connection_cache::{BorrowedKey, Entry, State};
pub use following::Directory;
pub(super) use registration::{Registered, Registration};
pub use tenant::TenantContent;
pub use tenant_inbox::TenantChanges;
