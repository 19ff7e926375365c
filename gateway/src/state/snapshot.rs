//! What is being served. It never changes: a reload makes a new snapshot, which shares all that stayed the same.

use std::sync::Arc;

use foldhash::HashMap;
use toolgate_core::settings::ConfigError;
use toolgate_upstream::credential::SigningKeys;

use crate::config::{Limits, Shutdown, YamlFile};
use crate::identity::seal::Sealer;
use crate::identity::{ApproverTokens, Directory, Guard, Issuers};
use crate::policy::{RuleName, RulePlace, TopLevelRules};
use crate::state::{Branding, Server};
use crate::store::database::ServerRef;

pub struct Snapshot {
    pub settings: Arc<Settings>,
    pub servers: HashMap<Arc<str>, Entry>,
    /// The ids of those that have `registry`, in order.
    pub in_registry: Vec<Arc<str>>,
    /// Why the latest change of the configuration is not in force.
    pub problem: Option<Arc<str>>,
    /// Whether that is because the main file was refused.
    pub is_main_file_refused: bool,
    /// The resources that have no server id to be served under, and why.
    pub turned_away: Vec<Entry>,
}

impl Snapshot {
    /// Puts every server under the main file's `deny` rules.
    pub fn apply(&mut self, rules: &Arc<TopLevelRules>) {
        for server in self.servers.values_mut().filter_map(|entry| entry.server.as_mut()) {
            *server = server.under(rules);
        }
    }

    /// The servers that have something to serve.
    pub fn loaded(&self) -> impl Iterator<Item = &Arc<Server>> {
        self.servers.values().filter_map(|entry| entry.server.as_ref())
    }

    /// Whether there are issuers, and no caller could be admitted for want of their keys. One issuer's outage does not
    /// count while another's callers are served.
    pub fn lacks_keys(&self) -> bool {
        let issuers = &self.settings.issuers;
        if issuers.values().all(|issuer| issuer.can_check_tokens()) {
            return false;
        }
        if !issuers.values().any(|issuer| issuer.can_check_tokens()) {
            return true;
        }
        let is_shut = |server: &Arc<Server>| {
            let guard = server.profile.guard.as_ref();
            let can_check_tokens = |guard: &Guard| guard.issuers().any(|(_, issuer)| issuer.can_check_tokens());
            guard.is_some_and(|guard| !guard.accepts_api_keys() && !can_check_tokens(guard))
        };
        self.loaded().next().is_some() && self.loaded().all(is_shut)
    }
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
    pub has_lock: bool,
    pub shutdown: Shutdown,
    /// For state that may be lost with the process. The directory has the sealer for the rest.
    pub sealer: Sealer,
    pub directory: Arc<Directory>,
    /// Whether the main file has the database opened.
    pub has_database: bool,
    pub branding: Branding,
    pub signing_keys: Option<Arc<SigningKeys>>,
    pub issuers: Issuers,
    /// Who may use the console.
    pub console: Option<Guard>,
    pub approver_tokens: ApproverTokens,
    pub top_level_rules: Arc<TopLevelRules>,
    /// `None` where the command line gave the configuration.
    pub main_file: Option<Arc<YamlFile>>,
}

impl Settings {
    /// Where a rule of the server `id` is written. The first use reads the whole file again.
    pub fn locate_rule(&self, rule: RuleName, id: &str, origin: &Origin) -> String {
        match (rule.place, &self.main_file) {
            (RulePlace::TopLevel, Some(file)) => file.locate(&rule.keys()),
            (RulePlace::RefusedFile, _) => "the main file's refused change".to_owned(),
            _ => origin.locate(id, &rule.keys()),
        }
    }
}

/// One server, whether or not it can be served.
#[derive(Clone)]
pub struct Entry {
    /// The last good state; `None` if there has been none.
    pub server: Option<Arc<Server>>,
    /// Why the latest definition or spec is not in force.
    pub problem: Option<Arc<str>>,
    /// Whether that is because a spec's host or an upstream does not answer.
    pub has_outage: bool,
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

    /// What is stored for the server `id` is stored under this.
    pub fn server_ref(&self, id: Arc<str>) -> ServerRef {
        match self.namespace() {
            Some(namespace) => ServerRef::in_namespace(id, namespace),
            None => ServerRef::in_files(id),
        }
    }

    /// Tells one resource from another, and from the operator's files.
    pub fn owner(&self) -> Option<&str> {
        if let Self::Resource(resource) = self { Some(&resource.uid) } else { None }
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

    /// The error with its place. The command line has no keys to name.
    pub fn describe(&self, id: &str, error: ConfigError) -> String {
        match self {
            Self::Main(file) => file.describe(&error.at(id).at("servers")),
            Self::OwnFile(file) => file.describe(&error),
            Self::Resource(_) => error.at("spec").to_string(),
            Self::CommandLine => error.message,
        }
    }
}
