//! From every definition to a plan for each server, validating only those that have changed. Nothing is started.

use std::sync::Arc;

use toolgate_core::settings::{ConfigError, WordOr};

use super::tracked::{Tracked, TrackedServers};
use crate::load::constants::Constants;
use crate::load::definition::Definition;
use crate::load::providers::Providers;
use crate::load::templates::{examples, expand};
use crate::load::validate::{Audiences, Globals};

/// Those of the servers that are built at load, with templates filled in. With `only`, that of this server alone.
pub fn definitions(
    providers: &Providers<'_>,
    running: &TrackedServers,
    globals: &Globals,
    only: Option<&str>,
) -> Vec<Definition> {
    let fill_in = |definition: Definition| {
        let previous = running.get(&definition.id).map(|tracked| &tracked.definition);
        let previous = previous.filter(|previous| previous.origin.owner() == definition.origin.owner());
        expand(definition, &globals.input, previous)
    };
    if let Some(only) = only {
        let all = providers.definitions(&[only.to_owned()].into());
        return all.into_iter().filter(|definition| *definition.id == *only).map(fill_in).collect();
    }
    let load = |ids| examples(&globals.input).chain(providers.definitions(ids).into_iter().map(fill_in)).collect();
    let definitions: Vec<Definition> = load(&globals.built_at_load);
    // A tenant whose id or audience another server claims is built at load, where such conflicts are settled.
    let is_lazy = |id: &String| {
        let main = &globals.input.config;
        let is_stored_lazily = providers.stored.get(id.as_str()).is_some_and(|record| !record.is_built_at_load(main));
        !globals.built_at_load.contains(id) && (main.servers.contains_key(id) || is_stored_lazily)
    };
    let contested: Vec<String> = definitions.iter().flat_map(claimed_ids).filter(is_lazy).collect();
    if contested.is_empty() {
        return definitions;
    }
    let ids = globals.built_at_load.iter().cloned().chain(contested).collect();
    load(&ids)
}

/// In lower case, its own id and those of the servers whose URL it may be naming as an audience.
fn claimed_ids(definition: &Definition) -> impl Iterator<Item = String> {
    let audiences = match definition.config.as_ref().map(|config| &config.auth) {
        Ok(Some(WordOr::Other(auth))) => auth.audiences.as_deref().unwrap_or_default(),
        _ => &[],
    };
    let named = audiences.iter().filter_map(|audience| audience.rsplit_once("/server/")?.1.split('/').next());
    named.chain([&*definition.id]).map(str::to_ascii_lowercase)
}

/// What the servers would be under `globals`. Those that have not changed are taken over from `running`.
pub fn plan_servers(
    definitions: impl Iterator<Item = Definition>,
    running: &TrackedServers,
    globals: &Globals,
    constants: &Constants,
) -> TrackedServers {
    let mut servers = TrackedServers::with_capacity(running.len());
    for definition in definitions {
        let id = definition.id.clone();
        if let Some(first) = servers.get_mut(&id) {
            // A tenant's definition is reported to the tenant, and must not make another's server look stale.
            if definition.origin.owner().is_none() {
                let error = ConfigError::new(format!("the server `{id}` is defined twice, and this one is ignored"));
                first.duplicate = Some(definition.origin.home().describe(&id, error).into());
            }
            continue;
        }
        let tracked = Tracked::new(definition, running.get(&id), globals, constants);
        servers.insert(id, tracked);
    }
    keep_audiences_apart(&mut servers, globals);
    keep_approvers_apart(&mut servers);
    servers
}

/// Who may claim an audience first. The fields are compared in order, and `false` comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Precedence {
    is_outside_main_file: bool,
    is_new: bool,
    has_own_audiences: bool,
}

fn keep_audiences_apart(servers: &mut TrackedServers, globals: &Globals) {
    let mut in_order: Vec<&mut Tracked> = servers.values_mut().collect();
    in_order.sort_by_key(|tracked| Precedence {
        is_outside_main_file: !globals.input.config.servers.contains_key(&*tracked.definition.id),
        is_new: tracked.is_new(),
        has_own_audiences: tracked.has_own_audiences(),
    });
    let mut audiences = Audiences::default();
    for tracked in in_order {
        claim_for_plan(tracked, &mut audiences);
        claim_for_last_good(tracked, &mut audiences);
    }
}

/// An approver's token is for no one server, so only `auth.claims` keeps another server's people from approving.
///
/// A last good state goes on serving, and nobody can approve its calls.
fn keep_approvers_apart(servers: &mut TrackedServers) {
    let mut faults = Vec::new();
    for tracked in servers.values() {
        let Some(profile) = tracked.plan.as_ref().map(|plan| &plan.profile) else { continue };
        let others = servers.values().filter_map(|other| match &other.plan {
            Some(plan) => Some(&*plan.profile),
            None => other.server().map(|server| &*server.profile),
        });
        if profile.policy.has_approvals() && profile.shares_people_with_any(others) {
            faults.push(profile.id.clone());
        }
    }
    for tracked in servers.values_mut().filter(|tracked| faults.contains(&tracked.definition.id)) {
        let message = "another server has this one's issuer too, so its people could approve calls here; state \
                       `auth.claims` (`claims: {}` admits anyone on purpose)";
        tracked.plan = None;
        tracked.fail(ConfigError::new(message).at("approve"));
    }
}

fn claim_for_plan(tracked: &mut Tracked, audiences: &mut Audiences) {
    let Some(guard) = tracked.plan.as_ref().and_then(|plan| plan.profile.guard.as_ref()) else { return };
    if let Err(error) = audiences.claim(&tracked.definition.id, guard) {
        tracked.plan = None;
        tracked.fail(error.at("auth"));
    }
}

/// A last good state that is served in the plan's place must not share an audience either.
fn claim_for_last_good(tracked: &mut Tracked, audiences: &mut Audiences) {
    let Some(server) = tracked.server() else { return };
    if tracked.plan.as_ref().is_some_and(|plan| Arc::ptr_eq(&plan.profile, &server.profile)) {
        return;
    }
    if let Some(guard) = &server.profile.guard
        && audiences.claim(&tracked.definition.id, guard).is_err()
    {
        tracked.served = None;
    }
}
