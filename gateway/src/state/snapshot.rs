//! What is being served. It never changes: a reload makes a new snapshot, which shares all that stayed the same.

use std::sync::Arc;

use indexmap::IndexMap;
use toolgate_core::{Caller, json};
use toolgate_upstream::credential::SigningKeys;

use super::entry::Entry;
use super::origin::Origin;
use super::servers::Servers;
use crate::config::{Limits, Shutdown, Template, YamlFile};
use crate::identity::seal::Sealer;
use crate::identity::{ApproverTokens, Directory, Guard, Issuers, is_same_audience};
use crate::policy::{RuleName, RulePlace, TopLevelRules};
use crate::state::{Branding, Server, server_url};
use crate::store::database::ServerRef;

#[derive(Clone)]
pub struct Snapshot {
    pub settings: Arc<Settings>,
    pub servers: Servers,
    /// The ids of those that have `registry`, in order.
    pub in_registry: Arc<[Arc<str>]>,
    /// Why the latest change of the configuration is not in force.
    pub problem: Option<Arc<str>>,
    /// Whether that is because the main file was refused.
    pub is_main_file_refused: bool,
    /// The resources that have no server id to be served under, and why.
    pub turned_away: Arc<[Entry]>,
}

impl Snapshot {
    /// The servers that have something to serve. A template's example stands for its lazy tenants.
    pub fn loaded(&self) -> impl Iterator<Item = &Arc<Server>> {
        self.servers.built_at_load().chain(self.servers.examples()).filter_map(|(_, entry)| entry.server.as_ref())
    }

    /// Whether a token for `own_path` names a server's audience too. An agent may hold such a token, and must not be
    /// able to approve or to manage with it.
    pub fn names_a_server(&self, person: &Caller, own_path: &str) -> bool {
        let settings = &self.settings;
        let own = format!("{}{own_path}", settings.public_url);
        let issuers = settings.issuers.values().filter(|issuer| issuer.url() == person.issuer);
        let named = issuers.flat_map(|issuer| json::strings(&person.claims[issuer.audience_claim()]));
        let others: Vec<&str> = named.filter(|audience| !is_same_audience(&own, audience)).collect();
        if others.is_empty() {
            return false;
        }
        let server_prefix = server_url(&settings.public_url, "").to_ascii_lowercase();
        let mut guards = self.loaded().filter_map(|server| server.profile.guard.as_ref());
        // A server's URL counts even while that server is not loaded.
        others.iter().any(|audience| audience.to_ascii_lowercase().starts_with(&server_prefix))
            || guards.any(|guard| others.iter().any(|audience| guard.accepts_audience(audience)))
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
    /// Who may use the management API.
    pub management: Option<Guard>,
    pub approver_tokens: ApproverTokens,
    pub top_level_rules: Arc<TopLevelRules>,
    pub templates: IndexMap<String, Arc<Template>>,
    /// `None` where the command line gave the configuration.
    pub main_file: Option<Arc<YamlFile>>,
}

impl Settings {
    /// Whether `guard` accepts an audience that is kept for the management API.
    pub fn has_management_audience(&self, guard: &Guard) -> bool {
        let mut stated = self.management.iter().flat_map(Guard::accepts);
        guard.accepts_audience(&format!("{}{}", self.public_url, ServerRef::MANAGEMENT))
            || stated.any(|(_, audience)| guard.accepts_audience(audience))
    }

    /// Where a rule of the server `id` is written. The first use reads the whole file again.
    pub fn locate_rule(&self, rule: RuleName, id: &str, origin: &Origin) -> String {
        match (rule.place, &self.main_file) {
            (RulePlace::TopLevel, Some(file)) => file.locate(&rule.keys()),
            (RulePlace::RefusedFile, _) => "the main file's refused change".to_owned(),
            _ => origin.locate(id, &rule.keys()),
        }
    }
}
