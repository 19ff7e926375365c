//! Applying the restrictions of a main file that is refused.
//!
//! Only the snapshot is changed, so the servers are whole again as soon as the edit is undone.

use std::sync::Arc;

use foldhash::HashMap;
use toolgate_core::settings::WordOr;

use super::edits::{Edit, Edits};
use super::served::Served;
use super::tracked::{Tracked, TrackedServers};
use crate::config::{AuthConfig, Config, IssuerConfig, MainRestrictions, Restrictions};
use crate::load::definition::Definition;
use crate::load::templates::author;
use crate::load::tenancy::Tenancy;
use crate::load::validate::Globals;
use crate::policy::TopLevelRules;
use crate::state::{Entry, Origin, Server};

const WITHDRAWN: &str =
    "a change of the gateway's own configuration is refused, and its restrictions leave nothing to serve";

/// The default restricts nothing.
#[derive(Default)]
pub struct RefusedFile {
    pub edits: RefusedEdits,
    /// By id, so that publishing again builds nothing anew.
    narrowed: HashMap<Arc<str>, Narrowed>,
    /// Kept for the same reason.
    top_level_rules: Option<Arc<TopLevelRules>>,
}

#[derive(Clone, Default)]
pub struct RefusedEdits(Edits<Arc<MainRestrictions>>);

struct Narrowed {
    from: Arc<Server>,
    to: Option<Arc<Server>>,
}

impl RefusedFile {
    pub fn add(&mut self, edit: Edit<Arc<MainRestrictions>>) {
        self.edits.0.add(edit);
        self.narrowed.clear();
        self.top_level_rules = None;
    }

    /// Those in force, and those that the refused file adds.
    pub fn top_level_rules(&mut self, globals: &Globals) -> Arc<TopLevelRules> {
        let in_force = &globals.input.config.deny;
        if self.edits.0.iter().flat_map(|edit| &edit.globals.deny).all(|rule| in_force.contains(rule)) {
            return globals.settings.top_level_rules.clone();
        }
        let compile = || {
            // Those in force have been compiled before.
            let mut rules = TopLevelRules::new(in_force).unwrap_or_default();
            for edit in self.edits.0.iter() {
                rules.add_refused(&edit.globals.deny, in_force);
            }
            Arc::new(rules)
        };
        self.top_level_rules.get_or_insert_with(compile).clone()
    }

    /// `entries` are those of `servers`.
    pub fn restrict(&mut self, entries: &mut HashMap<Arc<str>, Entry>, servers: &TrackedServers, globals: &Globals) {
        if self.edits.0.iter().next().is_none() {
            return;
        }
        let mut before = std::mem::take(&mut self.narrowed);
        for (id, tracked) in servers {
            if self.edits.0.iter().any(|edit| removes(edit, tracked)) {
                entries.remove(id);
                continue;
            }
            let (Some(served), Some(entry)) = (&tracked.served, entries.get_mut(id)) else { continue };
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
        let later = self.edits.restrictions(&tracked.definition, served, globals);
        if later.is_empty() { Some(served.server.clone()) } else { served.narrowed(&Vec::from_iter(&later), globals) }
    }
}

impl RefusedEdits {
    pub fn is_same(&self, other: &Self) -> bool {
        self.0.is_same(&other.0)
    }

    pub fn removes_from_main_file(&self, id: &str) -> bool {
        self.0.iter().any(|edit| !edit.globals.servers.contains_key(id))
    }

    /// What they withhold from the server that is `served` for `definition`.
    pub fn restrictions(&self, definition: &Definition, served: &Served, globals: &Globals) -> Vec<Restrictions> {
        let mut later = Vec::new();
        for edit in self.0.iter() {
            if !is_granted(&edit.globals, definition, served) {
                return vec![Restrictions::total()];
            }
            let mut given = definition.filling.as_ref().map(|filling| &filling.given);
            if let Origin::Main(_) = definition.origin.home() {
                later.extend(edit.servers.get(&*definition.id).cloned());
                given = edit.globals.servers.get(&*definition.id).filter(|server| server.template.is_some());
            }
            if let Some(given) = given {
                later.push(edit.globals.restrictions_of_tenant(&definition.id, given, author(&definition.origin)));
            }
            if let Some(WordOr::Other(auth)) = &served.config.auth {
                later.extend(without_lost_issuers(auth, &globals.input.config, &edit.globals));
            }
        }
        later
    }
}

fn is_granted(main: &Config, definition: &Definition, served: &Served) -> bool {
    if let Some(tenancy) = &definition.tenancy {
        return tenancy.is_granted_by(main, &served.config, &served.server.profile);
    }
    let of_resource = definition.origin.namespace().zip(definition.origin.template());
    of_resource.is_none_or(|(namespace, template)| Tenancy::grants_template(main, namespace, &definition.id, template))
}

fn removes(edit: &MainRestrictions, tracked: &Tracked) -> bool {
    match tracked.definition.origin.home() {
        Origin::Main(_) => !edit.globals.servers.contains_key(&*tracked.definition.id),
        Origin::OwnFile(_) => edit.globals.servers_dir.is_none(),
        Origin::Resource(_) | Origin::Stored(_) | Origin::CommandLine | Origin::Template(_) => false,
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
