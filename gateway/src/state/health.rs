//! Whether a server works for its callers. `check`, the metrics, a resource's status and the console all ask here.
//!
//! It is read for every server at once, so it builds nothing and waits for nothing.

use std::fmt;
use std::sync::Arc;

use toolgate_core::handler::ToolListing;

use super::entry::Entry;
use super::origin::Origin;
use super::server::Server;
use super::snapshot::Snapshot;
use crate::identity::Guard;

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Ok,
    Loading,
    /// It works, in its last good state.
    Stale,
    /// It answers, but some or all of its callers cannot use its tools.
    Degraded,
    /// No caller gets in.
    Down,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Loading => "loading",
            Self::Stale => "stale",
            Self::Degraded => "degraded",
            Self::Down => "down",
        }
    }
}

#[derive(Clone, Copy)]
pub enum Fault<'a> {
    /// There is no good state to serve.
    NotLoaded {
        problem: &'a str,
    },
    /// The latest definition or spec is wrong.
    ChangeRefused {
        problem: &'a str,
    },
    /// A spec's host or an MCP upstream does not answer.
    Outage {
        problem: &'a str,
    },
    MainFileRefused,
    /// No issuer of the server has keys, and it takes no API keys.
    NoKeys,
    IssuerWithoutKeys {
        issuer: &'a str,
    },
    IssuerFailing {
        issuer: &'a str,
    },
    DatabaseDown,
    CircuitOpen {
        source: &'a str,
    },
    NoTools,
    AllHeldBack,
}

pub struct Health<'a> {
    pub status: Status,
    /// The worst is first.
    pub faults: Vec<Fault<'a>>,
    /// With the latest tools that it has been built with. `None` if it is not loaded.
    pub server: Option<Arc<Server>>,
}

impl<'a> Health<'a> {
    pub fn of(entry: &'a Entry, snapshot: &Snapshot) -> Self {
        let mut faults = Vec::from_iter(load_fault(entry));
        if snapshot.is_main_file_refused && matches!(entry.origin, Origin::Main(_) | Origin::Template(_)) {
            faults.push(Fault::MainFileRefused);
        }
        let mut is_loading = entry.is_pending || entry.server.is_none();
        let mut latest = None;
        if let Some(server) = &entry.server {
            if let Some(guard) = &server.profile.guard {
                add_issuer_faults(guard, &mut faults);
                is_loading |= guard.issuers().any(|(_, issuer)| !issuer.can_check_tokens());
            }
            if snapshot.settings.directory.is_up() == Some(false) && needs_database(server, snapshot) {
                faults.push(Fault::DatabaseDown);
            }
            for source in server.sources.iter().filter(|source| source.handler.has_open_circuit()) {
                faults.push(Fault::CircuitOpen { source: source.view.catalogue.source() });
            }
            let latest = latest.insert(server.built_for_caller(None).unwrap_or_else(|| server.clone()));
            // An upstream that cannot be reached explains why there are no tools.
            if !entry.is_pending && !entry.has_outage {
                faults.extend(catalogue_fault(latest));
            }
        }
        faults.sort_by_key(|fault| std::cmp::Reverse(fault.status()));
        let faultless = if is_loading { Status::Loading } else { Status::Ok };
        Self { status: faults.first().map_or(faultless, Fault::status), faults, server: latest }
    }

    /// Why the server's latest definition or spec is not in force.
    pub fn load_problem(&self) -> Option<&'a str> {
        self.faults.iter().find_map(Fault::load_problem)
    }
}

fn load_fault(entry: &Entry) -> Option<Fault<'_>> {
    let problem = entry.problem.as_deref()?;
    Some(match entry.server {
        None => Fault::NotLoaded { problem },
        Some(_) if entry.has_outage => Fault::Outage { problem },
        Some(_) => Fault::ChangeRefused { problem },
    })
}

/// An issuer that has not been asked for its keys yet is not at fault.
fn add_issuer_faults<'a>(guard: &'a Guard, faults: &mut Vec<Fault<'a>>) {
    let mut admits_anyone = guard.accepts_api_keys();
    for (name, issuer) in guard.issuers() {
        if issuer.has_tried_keys() && !issuer.can_check_tokens() {
            faults.push(Fault::IssuerWithoutKeys { issuer: name });
            continue;
        }
        admits_anyone = true;
        if !issuer.is_up() {
            faults.push(Fault::IssuerFailing { issuer: name });
        }
    }
    if !admits_anyone {
        faults.push(Fault::NoKeys);
    }
}

fn needs_database(server: &Server, snapshot: &Snapshot) -> bool {
    let Some(guard) = &server.profile.guard else { return false };
    // Until the blocks have been read once, every caller is refused.
    let lacks_blocks = snapshot.settings.has_database && !snapshot.settings.directory.has_been_read();
    lacks_blocks
        || guard.accepts_api_keys()
        || guard.login().is_some()
        || server.profile.policy.has_approvals()
        || server.sources.iter().any(|source| source.curation.connector.is_some())
}

fn catalogue_fault(server: &Server) -> Option<Fault<'static>> {
    let lists_per_caller = server.sources.iter().any(|source| source.handler.tool_listing() == ToolListing::PerCaller);
    if lists_per_caller || server.tool_count() > 0 {
        return None;
    }
    if server.held_count() > 0 {
        return Some(Fault::AllHeldBack);
    }
    let offers_more = server.prompts_and_resources().any(|(_, source)| source.are_offered());
    (!offers_more).then_some(Fault::NoTools)
}

impl<'a> Fault<'a> {
    pub fn status(&self) -> Status {
        match self {
            Self::NotLoaded { .. } | Self::NoKeys => Status::Down,
            Self::ChangeRefused { .. } | Self::MainFileRefused => Status::Stale,
            Self::Outage { .. }
            | Self::IssuerWithoutKeys { .. }
            | Self::IssuerFailing { .. }
            | Self::DatabaseDown
            | Self::CircuitOpen { .. }
            | Self::NoTools
            | Self::AllHeldBack => Status::Degraded,
        }
    }

    /// A fixed word, for labels and for programs.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::NotLoaded { .. } => "not_loaded",
            Self::ChangeRefused { .. } => "change_refused",
            Self::Outage { .. } => "outage",
            Self::MainFileRefused => "main_file_refused",
            Self::NoKeys => "no_keys",
            Self::IssuerWithoutKeys { .. } => "issuer_without_keys",
            Self::IssuerFailing { .. } => "issuer_failing",
            Self::DatabaseDown => "database_down",
            Self::CircuitOpen { .. } => "circuit_open",
            Self::NoTools => "no_tools",
            Self::AllHeldBack => "all_held_back",
        }
    }

    pub fn load_problem(&self) -> Option<&'a str> {
        match *self {
            Self::NotLoaded { problem } | Self::ChangeRefused { problem } | Self::Outage { problem } => Some(problem),
            _ => None,
        }
    }
}

impl fmt::Display for Fault<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotLoaded { problem } | Self::ChangeRefused { problem } | Self::Outage { problem } => {
                out.write_str(problem)
            }
            Self::MainFileRefused => out.write_str("the latest change of the main file, which defines it, was refused"),
            Self::NoKeys => out.write_str("no token can be checked, so every caller gets 503"),
            Self::IssuerWithoutKeys { issuer } => write!(out, "the keys of the issuer `{issuer}` cannot be fetched"),
            Self::IssuerFailing { issuer } => {
                write!(out, "the latest request to the issuer `{issuer}`, for keys or about a token, failed")
            }
            Self::DatabaseDown => out.write_str("the database, which this server needs, does not answer"),
            Self::CircuitOpen { source } => {
                write!(out, "calls to the source `{source}` keep failing, so its circuit breaker is open")
            }
            Self::NoTools => out.write_str("it serves no tools"),
            Self::AllHeldBack => out.write_str("every tool differs from the lock, and is held back"),
        }
    }
}
