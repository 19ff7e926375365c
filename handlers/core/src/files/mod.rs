//! Reading local files, and noticing when they change.

mod poller;
mod read;
mod stamp;

pub use poller::{POLL_INTERVAL, Watch, changed};
pub(crate) use read::size_text;
pub use read::{ReadError, read};
pub use stamp::Stamp;
