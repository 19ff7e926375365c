//! Reading local files, and noticing when they change.

mod failures;
mod poller;
mod read;
mod stamp;

pub use poller::{POLL_INTERVAL, Watch, changed};
pub(crate) use read::size_text;
pub use read::{ReadError, list, read};
pub use stamp::Stamp;
