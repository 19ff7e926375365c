//! What is being served. It never changes: a reload makes a new snapshot, which shares all that stayed the same.

use std::sync::Arc;

use foldhash::HashMap;
use toolgate_handlers::catalogue::Curation;
use toolgate_handlers::openapi::Spec;
use toolgate_handlers::settings::Mistake;
use toolgate_handlers::upstream::credential::SigningKeys;
use toolgate_handlers::{Caller, Handler};

use crate::auth::{Guard, METADATA_PATH};
use crate::config::{Limits, Per, Shutdown, YamlFile};
use crate::policy::{Policy, SelectorId, Target, View};
use crate::seal::Sealer;
use crate::store::Quota;
use crate::telemetry::Stats;

pub struct Snapshot {
    pub settings: Arc<Settings>,
    pub servers: HashMap<Arc<str>, Entry>,
    /// Why the latest change of the configuration is not in force.
    pub problem: Option<Arc<str>>,
    /// The resources that have no server id to be served under, and why.
    pub turned_away: Vec<Entry>,
}

/// What holds for every server.
pub struct Settings {
    /// Without a trailing slash.
    pub public_url: String,
    /// Browser origins that may call.
    pub origins: Vec<String>,
    /// On a loopback listener, the one host besides loopback ones that requests may name.
    pub only_host: Option<String>,
    pub limits: Limits,
    pub shutdown: Shutdown,
    pub sealer: Sealer,
    pub signing_keys: Option<Arc<SigningKeys>>,
}

#[derive(Clone)]
pub struct Entry {
    /// The last good state; `None` if there has been none.
    pub server: Option<Arc<Server>>,
    /// Why the latest definition or spec is not in force.
    pub problem: Option<Arc<str>>,
    /// The latest definition waits for a spec or an upstream to be tried.
    pub is_pending: bool,
    pub origin: Origin,
}

/// Where a server is defined.
#[derive(Clone)]
pub enum Origin {
    Main(Arc<YamlFile>),
    OwnFile(Arc<YamlFile>),
    Resource(Arc<ResourceName>),
    CommandLine,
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
    /// The namespace that answers for the server; `None` where the operator does.
    pub fn namespace(&self) -> Option<&str> {
        if let Self::Resource(resource) = self { Some(&resource.namespace) } else { None }
    }

    /// `file:line` of `keys` in the definition of the server `id`.
    pub fn locate(&self, id: &str, keys: &[String]) -> String {
        match self {
            Self::Main(file) => file.locate(&[&["servers".to_owned(), id.to_owned()], keys].concat()),
            Self::OwnFile(file) => file.locate(keys),
            Self::Resource(resource) => format!("the McpServer {}/{}", resource.namespace, resource.name),
            Self::CommandLine => "the command line".to_owned(),
        }
    }

    pub fn describe(&self, id: &str, mistake: Mistake) -> String {
        match self {
            Self::Main(file) => file.describe(&mistake.at(id).at("servers")),
            Self::OwnFile(file) => file.describe(&mistake),
            Self::Resource(_) => mistake.at("spec").to_string(),
            Self::CommandLine => mistake.message,
        }
    }
}

pub struct Server {
    pub profile: Arc<Profile>,
    pub sources: Box<[Source]>,
    pub warnings: Vec<Mistake>,
}

/// The part of a server that does not depend on its sources' tools.
pub struct Profile {
    pub id: Arc<str>,
    pub public_url: Arc<str>,
    pub instructions: Option<String>,
    /// `None` on an anonymous server.
    pub guard: Option<Guard>,
    pub policy: Policy,
    pub rate_limits: Box<[RateLimit]>,
    pub stats: Arc<Stats>,
}

pub struct RateLimit {
    pub per: Per,
    pub tools: Option<SelectorId>,
    /// Its key depends only on what the limit says, so counts carry over a reload and agree between replicas.
    pub quota: Quota,
}

pub struct Source {
    pub handler: Arc<dyn Handler>,
    pub curation: Arc<Curation>,
    pub view: View,
    pub spec: Option<Arc<Spec>>,
}

impl Server {
    pub fn find<'a>(&'a self, name: &'a str) -> Option<(&'a Source, Target<'a>)> {
        self.sources.iter().find_map(|source| Some((source, source.view.find(name)?)))
    }

    pub fn names_seen_by<'a>(&'a self, caller: Option<&'a Caller>) -> impl Iterator<Item = String> {
        self.sources.iter().flat_map(move |Source { view, .. }| {
            self.profile.policy.visible(view, caller).into_ones().map(|position| view.catalogue.name(position))
        })
    }

    pub fn tool_count(&self) -> usize {
        self.sources.iter().map(|source| source.view.catalogue.served_positions().count_ones(..)).sum()
    }

    pub fn skipped(&self) -> impl Iterator<Item = &String> {
        self.sources.iter().flat_map(|source| &source.spec).flat_map(|spec| &spec.skipped)
    }
}

pub fn server_url(public_url: &str, id: &str) -> String {
    format!("{public_url}/server/{id}")
}

impl Profile {
    pub fn url(&self) -> String {
        server_url(&self.public_url, &self.id)
    }

    /// A `WWW-Authenticate` value. `error` is an RFC 6750 code with its description.
    pub fn challenge(&self, error: Option<(&str, &str)>, scopes: &[String]) -> String {
        let error = error.map(|(code, description)| format!(r#"error="{code}", error_description="{description}", "#));
        let scopes = (!scopes.is_empty()).then(|| format!(r#", scope="{}""#, scopes.join(" ")));
        let metadata = server_url(&format!("{}{METADATA_PATH}", self.public_url), &self.id);
        format!(r#"Bearer {}resource_metadata="{metadata}"{}"#, error.unwrap_or_default(), scopes.unwrap_or_default())
    }
}
