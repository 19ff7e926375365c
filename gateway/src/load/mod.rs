//! Turning configuration into snapshots, at start and whenever something changes.
//!
//! - `providers` emit the definitions of servers: from the main file, `servers_dir` and Kubernetes resources.
//! - `validate` makes a checked plan of a definition. It reads local files, and starts and fetches nothing.
//! - `sources` has one file for each kind of source, and `feeds` keep the tools of a source current once started.
//! - The `supervisor` decides what is adopted, starts only that, and publishes snapshots.
//!
//! A change of the main file is adopted or refused whole. Anything else that goes wrong affects one server, which keeps
//! its last good state. Either way, new restrictions still apply.

mod attached_spec;
mod constants;
mod cut_off;
mod definition;
mod environment;
mod error;
mod events;
mod feeds;
pub mod kubernetes;
mod providers;
mod resource;
mod secret_files;
mod sources;
mod stored_tenants;
mod supervisor;
mod templates;
mod tenancy;
mod tenant_change;
mod validate;

pub use constants::{Constants, DatabaseUse, LockUse, Modules, Sessions};
pub use environment::{ABSENT_SECRET, LocalEnvironment, Secrets};
pub use error::LoadError;
pub use events::{Event, Events};
pub use providers::Input;
pub use resource::{Attachments, READABLE_LABEL, Resource};
pub use sources::stop_children;
pub use stored_tenants::StoredTenants;
pub use supervisor::Supervisor;
pub use tenant_change::{StoredTenant, TenantValues};
pub use validate::{database, servers_dir_needs_database};
