//! What is being served: each server, the snapshot of them all, and the parts that outlive a reload.

mod branding;
mod entry;
mod gateway;
mod health;
mod long_names;
mod origin;
mod profile;
mod registry_entry;
mod scopes;
mod server;
mod servers;
pub mod sign_in_warnings;
mod snapshot;
mod source;
mod tool_warnings;
mod warnings;

pub use branding::Branding;
pub use entry::Entry;
pub use gateway::Gateway;
pub use health::{Fault, Health, Status};
pub use origin::{Origin, ResourceName, TemplateOrigin};
pub use profile::{Profile, SEARCH_TOOLS, SearchSettings, UrlForm, server_url};
pub use registry_entry::RegistryEntry;
pub use server::{Server, Viewer};
pub use servers::{LazyTenant, LazyTenants, Servers};
pub use snapshot::{Settings, Snapshot};
pub use source::{PassInstructions, ServedSource, Source};
pub use warnings::{Warning, definitions_size};
