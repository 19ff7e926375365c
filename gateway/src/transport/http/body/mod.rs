//! The bodies of requests and responses.

mod request;
mod response;
mod watched;

pub use request::{ReadError, discard, finish_outline, read, read_unreserved};
pub use response::{Response, events, respond};
pub use watched::WatchedBody;
