//! An `McpServer` resource, as the cluster or a manifest gives it.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;

use crate::config::{Restrictions, ServerConfig};
use crate::state::ResourceName;

/// Only Secrets and ConfigMaps with this label are read, so that writing a resource does not open all of a namespace's.
pub const READABLE_LABEL: &str = "toolgate.dev/readable=true";

/// The data of Secrets or of ConfigMaps, by their names.
pub type Attachments = BTreeMap<String, Arc<BTreeMap<String, Bytes>>>;

/// An `McpServer`, with what it refers to in its own namespace.
#[derive(Clone, PartialEq)]
pub struct Resource {
    pub name: Arc<ResourceName>,
    pub config: Result<Arc<ServerConfig>, Arc<str>>,
    /// What could be read of a `spec` that does not parse.
    pub salvaged: Option<Arc<Restrictions>>,
    pub secrets: Attachments,
    pub config_maps: Attachments,
}
