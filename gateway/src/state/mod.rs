//! What is being served: each server, the snapshot of them all, and the parts that outlive a reload.

mod gateway;
mod server;
mod snapshot;

pub use gateway::Gateway;
pub use server::{Profile, RateLimit, SEARCH_TOOLS, SearchSettings, ServedSource, Server, Source, server_url};
pub use snapshot::{Entry, Origin, ResourceName, Settings, Snapshot};
