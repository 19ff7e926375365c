//! Applying the restrictions of a main file that is refused.
//!
//! Only the snapshot is changed, so the servers are whole again as soon as the edit is undone.

use std::sync::Arc;

use foldhash::HashMap;
use toolgate_core::settings::WordOr;

use super::edits::{Edit, Edits};
use super::served::Served;
use super::tracked::{Servers, Tracked};
use crate::config::{AuthConfig, Config, IssuerConfig, MainRestrictions, Restrictions};
use crate::load::validate::Globals;
use crate::policy::TopLevelRules;
use crate::state::{Origin, Server, Snapshot};

const WITHDRAWN: &str =
    "a change of the gateway's own configuration is refused, and its restrictions leave nothing to serve";

/// The default restricts nothing.
#[derive(Default)]
pub struct RefusedFile {
    edits: Edits<MainRestrictions>,
    /// By id, so that publishing again builds nothing anew.
    narrowed: HashMap<Arc<str>, Narrowed>,
    /// Kept for the same reason.
    top_level_rules: Option<Arc<TopLevelRules>>,
}

struct Narrowed {
    from: Arc<Server>,
    to: Option<Arc<Server>>,
}

impl RefusedFile {
    pub fn add(&mut self, edit: Edit<MainRestrictions>) {
        self.edits.add(edit);
        self.narrowed.clear();
        self.top_level_rules = None;
    }

    /// Those in force, and those that the refused file adds.
    pub fn top_level_rules(&mut self, globals: &Globals) -> Arc<TopLevelRules> {
        let in_force = &globals.input.config.deny;
        if self.edits.iter().flat_map(|edit| &edit.globals.deny).all(|rule| in_force.contains(rule)) {
            return globals.settings.top_level_rules.clone();
        }
        let compile = || {
            // Those in force have been compiled before.
            let mut rules = TopLevelRules::new(in_force).unwrap_or_default();
            for edit in self.edits.iter() {
                rules.add_refused(&edit.globals.deny, in_force);
            }
            Arc::new(rules)
        };
        self.top_level_rules.get_or_insert_with(compile).clone()
    }

    /// `snapshot` is that of `servers`.
    pub fn restrict(&mut self, snapshot: &mut Snapshot, servers: &Servers, globals: &Globals) {
        if self.edits.iter().next().is_none() {
            return;
        }
        let mut before = std::mem::take(&mut self.narrowed);
        for (id, tracked) in servers {
            if self.edits.iter().any(|edit| removes(edit, tracked)) {
                snapshot.servers.remove(id);
                continue;
            }
            let (Some(served), Some(entry)) = (&tracked.served, snapshot.servers.get_mut(id)) else { continue };
            let narrowed = match before.remove(id) {
                Some(known) if Arc::ptr_eq(&known.from, &served.server) => known,
                _ => Narrowed { from: served.server.clone(), to: self.narrow(tracked, served, globals) },
            };
            entry.server = narrowed.to.clone();
            if entry.server.is_none() {
                entry.problem = Some(WITHDRAWN.into());
            }
            self.narrowed.insert(id.clone(), narrowed);
        }
    }

    fn narrow(&self, tracked: &Tracked, served: &Served, globals: &Globals) -> Option<Arc<Server>> {
        let definition = &tracked.definition;
        let mut of_server = Vec::new();
        let mut of_issuers = Vec::new();
        for edit in self.edits.iter() {
            if let Some(tenancy) = &definition.tenancy
                && !tenancy.is_granted_by(&edit.globals, &served.config, &served.server.profile)
            {
                return None;
            }
            if let Origin::Main(_) = definition.origin {
                of_server.extend(edit.servers.get(&*definition.id));
            }
            if let Some(WordOr::Other(auth)) = &served.config.auth {
                of_issuers.extend(without_lost_issuers(auth, &globals.input.config, &edit.globals));
            }
        }
        of_server.extend(&of_issuers);
        if of_server.is_empty() { Some(served.server.clone()) } else { served.narrowed(&of_server, globals) }
    }
}

fn removes(edit: &MainRestrictions, tracked: &Tracked) -> bool {
    match tracked.definition.origin {
        Origin::Main(_) => !edit.servers.contains_key(&*tracked.definition.id),
        Origin::OwnFile(_) => edit.globals.servers_dir.is_none(),
        Origin::Resource(_) | Origin::CommandLine => false,
    }
}

/// `None` if `later` still has each issuer of `auth`.
fn without_lost_issuers(auth: &AuthConfig, in_force: &Config, later: &Config) -> Option<Restrictions> {
    let mut kept = auth.clone();
    kept.issuers.retain(|name| {
        later.issuers.get(name).zip(in_force.issuers.get(name)).is_some_and(|(new, old)| still_trusts(new, old))
    });
    if kept == *auth { None } else { Some(Restrictions { auth: Some(kept.into()), ..Restrictions::default() }) }
}

/// Whether `new` vouches for tokens in each way that `old` does.
fn still_trusts(new: &IssuerConfig, old: &IssuerConfig) -> bool {
    let keeps_introspection = match (&old.introspection, &new.introspection) {
        (Some(old), Some(new)) => new.url == old.url,
        (Some(_), None) => false,
        (None, _) => true,
    };
    new.url == old.url
        && new.jwks_file == old.jwks_file
        && new.jwks_url == old.jwks_url
        && new.audience_claim == old.audience_claim
        && new.subject_claim == old.subject_claim
        && keeps_introspection
        && (new.login.is_some() || old.login.is_none())
        && (new.allow_at_hash || !old.allow_at_hash)
}
