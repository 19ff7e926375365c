//! Where a server is defined, and who owns it.

use std::sync::Arc;

use toolgate_core::settings::ConfigError;

use crate::config::YamlFile;
use crate::store::database::ServerRef;

#[derive(Clone)]
pub enum Origin {
    Main(Arc<YamlFile>),
    OwnFile(Arc<YamlFile>),
    Resource(Arc<ResourceName>),
    /// In the database, with this owner.
    Stored(Arc<str>),
    CommandLine,
    Template(Arc<TemplateOrigin>),
}

/// A server that is made from a template.
pub struct TemplateOrigin {
    pub name: String,
    /// The main file.
    pub file: Arc<YamlFile>,
    /// Where the values are. `None` for the template's example.
    pub tenant: Option<Origin>,
}

/// One generation of an `McpServer`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceName {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub generation: i64,
}

impl Origin {
    /// For a tenant, where its values are.
    pub fn home(&self) -> &Self {
        match self {
            Self::Template(template) => template.tenant.as_ref().unwrap_or(self),
            _ => self,
        }
    }

    pub fn template(&self) -> Option<&str> {
        if let Self::Template(template) = self { Some(&template.name) } else { None }
    }

    pub fn is_example(&self) -> bool {
        matches!(self.home(), Self::Template(_))
    }

    /// The namespace that answers for the server; `None` where the operator does.
    pub fn namespace(&self) -> Option<&str> {
        if let Self::Resource(resource) = self.home() { Some(&resource.namespace) } else { None }
    }

    /// What is stored for the server `id` is stored under this.
    pub fn server_ref(&self, id: Arc<str>) -> ServerRef {
        match self.home() {
            Self::Resource(resource) => ServerRef::in_namespace(id, &resource.namespace),
            Self::Stored(owner) => ServerRef { id, owner: owner.clone() },
            _ => ServerRef::in_files(id),
        }
    }

    /// Tells one resource or stored tenant from another, and from the operator's files.
    pub fn owner(&self) -> Option<&str> {
        match self.home() {
            Self::Resource(resource) => Some(&resource.uid),
            Self::Stored(owner) => Some(owner),
            _ => None,
        }
    }

    /// `file:line` of `keys` in the definition of the server `id`.
    pub fn locate(&self, id: &str, keys: &[String]) -> String {
        match self {
            Self::Main(file) => file.locate(&[&["servers".to_owned(), id.to_owned()], keys].concat()),
            Self::OwnFile(file) => file.locate(keys),
            Self::Resource(resource) => format!("the McpServer {}/{}", resource.namespace, resource.name),
            Self::Stored(_) => "the database".to_owned(),
            Self::CommandLine => "the command line".to_owned(),
            Self::Template(template) => {
                template.file.locate(&[&["templates", &template.name, "server"].map(str::to_owned), keys].concat())
            }
        }
    }

    /// The error with its place. The command line has no keys to name.
    pub fn describe(&self, id: &str, error: ConfigError) -> String {
        match self {
            Self::Main(file) => file.describe(&error.at(id).at("servers")),
            Self::OwnFile(file) => file.describe(&error),
            Self::Resource(_) => error.at("spec").to_string(),
            Self::Stored(_) => error.to_string(),
            Self::CommandLine => error.message,
            Self::Template(template) => {
                let described = template.file.describe(&error.at("server").at(&template.name).at("templates"));
                if template.tenant.is_some() { format!("{described} (for the tenant `{id}`)") } else { described }
            }
        }
    }
}
