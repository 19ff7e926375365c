//! The configuration as plain data. `load` turns it into what is served.
//!
//! The doc comments on the configuration's types are published, as descriptions in the JSON Schema and the CRD.

mod curation;
mod database;
mod file;
mod file_error;
mod gateway;
mod hosts;
mod issuer;
mod json_file;
mod kubernetes;
mod limits;
mod login;
mod main_restrictions;
mod origin;
mod outline;
mod overrides;
mod parser_messages;
mod restrictions;
mod server;
mod telemetry;
mod template;
mod unique_members;
mod values;

pub use curation::{Binding, Naming, Override, Selector};
pub use database::DatabaseConfig;
pub use file::{YamlFile, parse_value};
pub use file_error::YamlFileError;
pub use gateway::{Config, ListenerTls};
pub use hosts::{LOOPBACK_HOSTS, host_forms, is_secure};
pub use issuer::{IntrospectionConfig, IssuerConfig};
pub use json_file::parse_with_tenants;
pub use kubernetes::{Grant, KubernetesConfig};
pub use limits::{Limits, Shutdown};
pub use login::{BrandingConfig, LoginConfig};
pub use main_restrictions::MainRestrictions;
pub use overrides::{OverrideEntry, Overrides};
pub use restrictions::Restrictions;
pub use server::*;
pub use telemetry::{AuditConfig, AuditWord, TracingConfig};
pub use template::{Template, has_placeholder};
pub use values::{Author, Setting, Values};
