//! What is being served: each server, the snapshot of them all, and the parts that outlive a reload.

mod branding;
mod gateway;
mod health;
pub mod long_names;
mod profile;
mod registry_entry;
mod scopes;
mod server;
pub mod sign_in_warnings;
mod snapshot;
mod source;
mod tool_warnings;
mod warnings;

pub use branding::Branding;
pub use gateway::Gateway;
pub use health::{Fault, Health, Status};
pub use profile::{Profile, SEARCH_TOOLS, SearchSettings, UrlForm, server_url};
pub use registry_entry::RegistryEntry;
pub use server::{Server, Viewer};
pub use snapshot::{Entry, Origin, ResourceName, Settings, Snapshot};
pub use source::{PassInstructions, ServedSource, Source};
pub use warnings::Warning;
