//! Checking configuration, and building from it all that needs no tools.
//!
//! Validation may read local files. It spawns no task, starts no child and opens no connection, so a configuration
//! that is refused leaves nothing behind.

mod audiences;
mod database;
mod globals;
mod server;
mod settings;
mod webhooks;

pub use audiences::Audiences;
pub use database::{database, servers_dir_needs_database};
pub use globals::Globals;
pub use server::{Assembled, Plan, profile};
