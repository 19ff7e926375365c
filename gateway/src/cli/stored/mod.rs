//! The commands that change what the database holds: API keys and blocks.

mod audit;
mod blocks;
mod checking;
mod database;
mod keys;
mod reading;

pub use blocks::{BlockArguments, block, list as list_blocks, unblock};
pub use checking::check_database;
pub use database::ConfigFile;
pub use keys::{KeysCommand, run as keys};
pub use reading::{read_if_present, wait_for_first_read};
