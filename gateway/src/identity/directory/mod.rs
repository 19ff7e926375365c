//! What the database says of callers, kept in memory so that no call waits for it.

mod following;
mod key_file;
mod records;

pub use following::Directory;
