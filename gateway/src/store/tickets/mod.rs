//! What may happen only once. A ticket is recorded when it is issued, so a store that forgets it allows nothing twice.

mod book;
#[cfg(unix)]
mod folder;
mod postgres;
mod records;

pub use book::Tickets;
#[cfg(unix)]
pub(super) use folder::FolderRecords;
pub(super) use postgres::PostgresRecords;
pub(super) use records::MemoryRecords;
pub use records::TicketState;
