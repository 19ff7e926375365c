//! The bodies of requests and responses.

mod request;
mod response;
mod watched;

pub use request::{discard, read};
pub use response::{Response, events, respond};
pub use watched::WatchedBody;
