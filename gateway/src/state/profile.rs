//! The part of a server that does not depend on its sources' tools.

use std::sync::Arc;
use std::time::Duration;

use toolgate_core::Caller;

use super::registry_entry::RegistryEntry;
use crate::catalogue::search::Synonyms;
use crate::config::SessionsConfig;
use crate::identity::Guard;
use crate::limits::RateLimit;
use crate::notify::Webhook;
use crate::policy::{Policy, SelectorId};
use crate::redact::Redaction;
use crate::store::database::ServerRef;
use crate::telemetry::Stats;

/// The names of the tools that `listing: search` lists.
pub const SEARCH_TOOLS: [&str; 4] = ["search_tools", "describe_tool", "call_read_tool", "call_write_tool"];

pub struct Profile {
    pub id: Arc<str>,
    pub owner: Arc<str>,
    pub public_url: Arc<str>,
    pub instructions: Option<String>,
    /// `None` on an anonymous server.
    pub guard: Option<Guard>,
    pub policy: Policy,
    pub redaction: Redaction,
    pub rate_limits: Box<[RateLimit]>,
    pub page_size: Option<usize>,
    pub task_after: Duration,
    /// Set with `listing: search`.
    pub search: Option<SearchSettings>,
    pub sessions: Option<SessionsConfig>,
    pub has_legacy_sse: bool,
    /// Set where the server has asked to be listed.
    pub registry_entry: Option<Box<RegistryEntry>>,
    /// Those of the `approve` rules.
    pub webhooks: Vec<Arc<Webhook>>,
    pub stats: Arc<Stats>,
}

#[derive(Default)]
pub struct SearchSettings {
    /// The tools that are listed beside the search tools.
    pub pinned: Option<SelectorId>,
    pub synonyms: Synonyms,
}

/// The URLs that a client may be given for one server. To OAuth, each is a resource of its own (RFC 9728 §3.3).
#[derive(Clone, Copy)]
pub enum UrlForm {
    Plain,
    TrailingSlash,
    Sse,
}

impl UrlForm {
    /// What follows the server's id.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Plain => "",
            Self::TrailingSlash => "/",
            Self::Sse => "/sse",
        }
    }
}

impl Profile {
    /// What is stored for the server is stored under this.
    pub fn server_ref(&self) -> ServerRef {
        ServerRef { id: self.id.clone(), owner: self.owner.clone() }
    }

    /// Whether it has an issuer in common with another of `servers`, and no `auth.claims` to tell its own people by.
    pub fn shares_people_with_any<'a>(&self, servers: impl Iterator<Item = &'a Self>) -> bool {
        let Some(guard) = self.guard.as_ref().filter(|guard| !guard.states_claims()) else { return false };
        let others = servers.filter(|other| other.id != self.id).filter_map(|other| other.guard.as_ref());
        others.flat_map(Guard::issuers).any(|(_, other)| guard.issuers().any(|(_, own)| own.url() == other.url()))
    }

    /// Whether `person` could sign in to the server, or would not have to.
    pub fn is_open_to(&self, person: &Caller) -> bool {
        self.guard.as_ref().is_none_or(|guard| guard.would_sign_in(person))
    }

    pub fn url(&self) -> String {
        server_url(&self.public_url, &self.id)
    }
}

pub fn server_url(public_url: &str, id: &str) -> String {
    format!("{public_url}/server/{id}")
}
