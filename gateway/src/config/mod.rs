//! The configuration as plain data. `load` turns it into what is served.
//!
//! The doc comments on the configuration's types are published, as descriptions in the JSON Schema and the CRD.

mod curation;
mod database;
mod file;
mod file_error;
mod gateway;
mod issuer;
mod kubernetes;
mod limits;
mod login;
mod origin;
mod outline;
mod overrides;
mod parser_messages;
mod restrictions;
mod server;
mod telemetry;

pub use curation::{Binding, Naming, Override, Selector};
pub use database::DatabaseConfig;
pub use file::YamlFile;
pub use file_error::YamlFileError;
pub use gateway::{Config, ListenerTls};
pub use issuer::{IntrospectionConfig, IssuerConfig};
pub use kubernetes::{Grant, KubernetesConfig};
pub use limits::{Limits, Shutdown};
pub use login::{BrandingConfig, LoginConfig};
pub use overrides::{OverrideEntry, Overrides};
pub use restrictions::{MainRestrictions, Restrictions};
pub use server::*;
pub use telemetry::{AuditConfig, AuditWord, TracingConfig};
