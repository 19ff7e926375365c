//! Making a server that allows no more than its own definition and each later one would.

use std::sync::Arc;

use foldhash::HashSet;
use toolgate_core::settings::WordOr;
use toolgate_core::tool::MAX_NAME_LENGTH;

use crate::catalogue::{Catalogue, Choice, Curation};
use crate::config::{All, AuthConfig, Override, Overrides, Restrictions, Selector, ServerConfig, SourceConfig};
use crate::identity::ClaimTests;
use crate::load::validate::{Globals, profile};
use crate::policy::Policy;
use crate::state::{ServedSource, Server};

/// `server` is built from `config`. Returns `None` if nothing is left of it, or if it cannot tell who is still admitted.
pub fn narrow(
    server: &Server,
    config: &ServerConfig,
    later: &[&Restrictions],
    globals: &Globals,
) -> Option<Arc<Server>> {
    let old = &server.profile;
    // A selector may name a new source beside an old one.
    let all_sources = later.iter().filter_map(|later| later.sources.as_ref()).chain([&config.sources]);
    let names: Vec<String> =
        all_sources.flat_map(|sources| sources.iter().enumerate()).map(|(at, source)| source.name_at(at)).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let compile = |config: &ServerConfig| profile(old.server_ref(), config, &names, old.stats.clone(), globals).ok();

    let mut narrowed = config.clone();
    for later in later {
        if let Some(later_auth) = &later.auth {
            // An anonymous server has no claim to an audience.
            let Some(WordOr::Other(auth)) = &mut narrowed.auth else { return None };
            narrow_auth(auth, later_auth, &old.url());
        }
        if later.is_unlisted {
            narrowed.registry = None;
        }
        for limit in &later.rate_limits {
            let alone = ServerConfig {
                auth: config.auth.clone(),
                allow: Some(WordOr::Word(All::All)),
                rate_limits: vec![limit.clone()],
                ..ServerConfig::default()
            };
            if !narrowed.rate_limits.contains(limit) && compile(&alone).is_some() {
                narrowed.rate_limits.push(limit.clone());
            }
        }
    }
    let mut profile = compile(&narrowed)?;
    profile.webhooks.clone_from(&old.webhooks);
    let mut withdrawn = Vec::new();
    for later in later {
        if let Some(claims) = later.auth.as_ref().and_then(|auth| auth.claims.as_ref()) {
            profile.guard.as_mut()?.require_claims(ClaimTests::new(claims).ok()?);
        }
        profile.policy.narrow_by_rules(later, &names);
        profile.redaction.narrow(&later.redact);
        withdrawn.extend(narrow_sources(&mut profile.policy, server, config, later, &names));
    }
    let server = server.restricted(profile.into(), &withdrawn);
    if server.sources.is_empty() { None } else { Some(server.into()) }
}

/// Leaves the issuers, audiences and keys that both accept.
fn narrow_auth(auth: &mut AuthConfig, later: &AuthConfig, own_url: &str) {
    auth.api_keys &= later.api_keys;
    auth.issuers.retain(|issuer| later.issuers.contains(issuer));
    if auth.issuers.is_empty() {
        (auth.audiences, auth.advertised_scopes) = (None, None);
        return;
    }
    let own = || vec![own_url.to_owned()];
    let later_audiences = later.audiences.clone().unwrap_or_else(own);
    auth.audiences.get_or_insert_with(own).retain(|audience| later_audiences.contains(audience));
}

/// Hides the tools that `later` no longer serves as they are. Returns the positions of the sources that must go whole.
fn narrow_sources(
    policy: &mut Policy,
    server: &Server,
    config: &ServerConfig,
    later: &Restrictions,
    names: &[&str],
) -> Vec<usize> {
    let sources = &config.sources;
    // Without a limit, tools have their unadjusted names, by which rules know them already.
    let shortens = later.max_name_length.is_some_and(|length| length != MAX_NAME_LENGTH)
        && later.max_name_length != config.max_name_length;
    let Some(later_sources) = &later.sources else {
        let is_renamed = |at: &usize| shortens || has_other_naming(&sources[*at], *at, later);
        return (0..sources.len()).filter(|at| rules_read_names(later) && is_renamed(at)).collect();
    };
    let (mut included, mut excluded, mut withdrawn) = (Vec::new(), Vec::new(), Vec::new());
    let successors = successors(sources, later_sources);
    for (position, ((old, served), at)) in sources.iter().zip(&server.sources).zip(successors).enumerate() {
        let name = old.name_at(position);
        let successor = at.and_then(|at| Some((at, later_sources.get(at)?))).filter(|(at, new)| {
            !guards_more(served, old, new)
                && !is_selected_otherwise(old, new, new.name_at(*at) != name, shortens, later)
        });
        let Some((_, new)) = successor else {
            withdrawn.push(position);
            continue;
        };
        included.extend(within(&name, new.include.as_deref().cloned().unwrap_or_default()));
        excluded.extend(new.exclude.as_deref().and_then(|exclude| within(&name, exclude.clone())));
        let overridden = newly_overridden(served, old, new);
        if !overridden.is_empty() {
            excluded.extend(within(&name, Selector { names: Some(overridden), ..Selector::default() }));
        }
    }
    policy.narrow_by_selectors(included, excluded, names);
    withdrawn
}

/// For each of `sources`, the position in `later` of what has become of it.
fn successors(sources: &[SourceConfig], later: &[SourceConfig]) -> Vec<Option<usize>> {
    let changed: Vec<_> = later.iter().enumerate().filter(|(_, new)| !sources.contains(new)).collect();
    let find =
        |is_like: &dyn Fn(&SourceConfig) -> bool| changed.iter().find(|(_, new)| is_like(new)).map(|(at, _)| *at);
    let is_new = |new: &SourceConfig| !sources.iter().any(|own| new.has_tools_of(own));
    let mut positions = Vec::with_capacity(sources.len());
    for (position, old) in sources.iter().enumerate() {
        let found = (later.iter().position(|new| new == old))
            .or_else(|| find(&|new| old.name.is_some() && new.name == old.name))
            .or_else(|| find(&|new| new.has_tools_of(old) && new.prefix == old.prefix))
            .or_else(|| find(&|new| new.has_tools_of(old)))
            .or_else(|| find(&|new| is_new(new) && old.openapi.is_some() && new.openapi == old.openapi))
            // The mistake may be in the very key that says where its tools are.
            .or_else(|| later.get(position).is_some_and(is_new).then_some(position));
        positions.push(found);
    }
    positions
}

/// Whether `new` guards its tools in a way that no rule can stand in for.
fn guards_more(served: &ServedSource, old: &SourceConfig, new: &SourceConfig) -> bool {
    has_new_binding(served, old, new)
        || hides_more(served, old, new)
        || new.overlays.iter().any(|overlay| !old.overlays.contains(overlay))
        || new.claim_headers().iter().any(|header| !old.claim_headers().contains(header))
        || (old.unbound.is_some() && !new.bind.is_empty() && new.unbound != old.unbound)
        || (new.scopes_from_spec && !old.scopes_from_spec)
}

/// A binding that reaches none of the tools is mistyped, or meant for another spec, and so does not count.
fn has_new_binding(served: &ServedSource, old: &SourceConfig, new: &SourceConfig) -> bool {
    let mut added = new.bind.clone();
    added.retain(|key, binding| old.bind.get(key) != Some(binding));
    if added.is_empty() {
        return false;
    }
    let Some(tools) = &served.tools else { return true };
    let curation = Curation::new(Overrides::default(), added, Vec::new());
    // Such a catalogue serves only the tools that a binding reaches.
    match Catalogue::new(tools, &curation, &Choice::default()) {
        Ok(catalogue) => catalogue.served().next().is_some(),
        Err(_) => true,
    }
}

/// An argument that no tool has is mistyped, and so does not count.
fn hides_more(served: &ServedSource, old: &SourceConfig, new: &SourceConfig) -> bool {
    new.hidden.iter().filter(|key| !old.hidden.contains(key)).any(|key| {
        let Some(tools) = &served.tools else { return true };
        let mut curation = Curation::default();
        curation.hide(key);
        Catalogue::new(tools, &curation, &Choice::default()).is_ok()
    })
}

/// Whether the later rules and selectors may miss the old tools, because they know them by other names.
fn is_selected_otherwise(
    old: &SourceConfig,
    new: &SourceConfig,
    is_renamed: bool,
    shortens: bool,
    later: &Restrictions,
) -> bool {
    let rules: Vec<_> = later.rules().collect();
    let selectors = || {
        let of_rules = rules.iter().filter_map(|rule| rule.tools.as_ref());
        let of_overrides = new.overrides.selectors().map(|(_, selector)| selector);
        of_rules.chain(new.include.as_deref()).chain(new.exclude.as_deref()).chain(of_overrides)
    };
    let reads_names = rules_read_names(later) || selectors().any(|selector| selector.names.is_some());
    let renames_tools = shortens || new.prefix != old.prefix || new.naming != old.naming;
    (is_renamed && selectors().any(|selector| selector.sources.is_some())) || (renames_tools && reads_names)
}

fn rules_read_names(later: &Restrictions) -> bool {
    let selects_by_name = |selector: &Selector| selector.names.is_some();
    later
        .rules()
        .any(|rule| rule.tools.as_ref().is_some_and(selects_by_name) || rule.prompts.is_some() || rule.when.is_some())
}

/// Whether what has become of `old`, among sources that do not parse, names its tools in another way.
fn has_other_naming(old: &SourceConfig, position: usize, later: &Restrictions) -> bool {
    let namesake = later.namings.iter().find(|new| old.name.is_some() && new.source == old.name);
    let successor = namesake.or(later.namings.get(position));
    successor.is_some_and(|new| new.prefix != old.prefix || new.naming != Some(old.naming))
}

/// `None` if `selector` is about other sources only.
fn within(source: &str, selector: Selector) -> Option<Selector> {
    if selector.sources.as_ref().is_some_and(|names| !names.iter().any(|name| name == source)) {
        return None;
    }
    Some(Selector { sources: Some(vec![source.to_owned()]), ..selector })
}

/// The names of the tools that `new` renames, no longer calls read-only, or of which it hides or fixes
/// something that `old` did not.
fn newly_overridden(served: &ServedSource, old: &SourceConfig, new: &SourceConfig) -> Vec<String> {
    let unchanged = Override::default();
    let mut changed = Vec::new();
    // In a list, an entry that has moved takes precedence over others than it did.
    let mut old_in_order = old.overrides.entries();
    for entry in new.overrides.entries() {
        let before = match entry.key {
            Some(key) => old.overrides.with_key(key),
            None if old.overrides.entries().any(|old| old.has_tools_of(&entry)) => {
                old_in_order.find(|old| old.has_tools_of(&entry))
            }
            None => None,
        };
        let before = before.map_or(&unchanged, |before| before.changes);
        let is_newly_a_write = read_only_hint(entry.changes) == Some(false) && read_only_hint(before) != Some(false);
        if entry.changes.name != before.name || entry.changes.restricts_beyond(before) || is_newly_a_write {
            changed.push((entry, before));
        }
    }
    for entry in old.overrides.entries().filter(|entry| read_only_hint(entry.changes) == Some(true)) {
        if !new.overrides.entries().any(|new| new.has_tools_of(&entry) && read_only_hint(new.changes) == Some(true)) {
            changed.push((entry, entry.changes));
        }
    }

    let mut keys = HashSet::default();
    let mut selectors = Vec::new();
    let mut names = Vec::new();
    for (entry, before) in changed {
        // An MCP server may list the tool later, or only for some callers.
        if let Some(key) = entry.key {
            keys.insert(key);
            names.push(format!("{}{}", old.prefix, before.name.as_deref().unwrap_or(key)));
        } else if let Some(selector) = &entry.changes.tools {
            selectors.push(selector);
            let is_by_name_alone = selector.tags.is_none() && selector.methods.is_none() && selector.paths.is_none();
            if is_by_name_alone {
                names.extend(selector.names.clone().unwrap_or_else(|| vec!["*".into()]));
            }
        }
    }
    if !keys.is_empty() {
        names.extend(served.view.catalogue.names_overridden_by(&keys));
    }
    if !selectors.is_empty() {
        names.extend(served.curation.names_selected_by(&selectors, &served.view.catalogue));
    }
    names
}

fn read_only_hint(changes: &Override) -> Option<bool> {
    changes.annotations.read_only_hint
}
