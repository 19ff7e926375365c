//! Finding the listed servers, and describing them as the registry's API does.

use jiff::Timestamp;
use serde_json::{Value, json};
use toolgate_core::budget;
use toolgate_core::json::excerpt;

use crate::pages::Params;
use crate::state::{Profile, RegistryEntry, Snapshot};

const SCHEMA: &str = "https://static.modelcontextprotocol.io/schemas/2025-10-17/server.schema.json";
const DEFAULT_LIMIT: usize = 30;
const MAX_LIMIT: usize = 100;
/// Mostly for reading memory that no cache holds.
const STEPS_PER_SERVER: usize = 50;

#[derive(Clone, Copy)]
pub(super) struct Listed<'a> {
    profile: &'a Profile,
    entry: &'a RegistryEntry,
}

pub(super) struct Query {
    /// The id of the last server on the page before.
    cursor: String,
    limit: usize,
    /// In lower case.
    search: String,
    version: String,
    updated_since: Option<Timestamp>,
}

impl<'a> Listed<'a> {
    pub fn with_id(snapshot: &'a Snapshot, id: &str) -> Option<Self> {
        // Anyone may ask, and `get` would build a tenant that is not listed.
        snapshot.in_registry.binary_search_by(|listed| (**listed).cmp(id)).ok()?;
        let profile = &snapshot.servers.get(id)?.server.as_ref()?.profile;
        Some(Self { profile, entry: profile.registry_entry.as_ref()? })
    }

    pub fn name(&self) -> &str {
        &self.entry.name
    }

    /// A server has one version.
    pub fn has_version(&self, version: &str) -> bool {
        version == "latest" || version == self.entry.version
    }

    pub fn to_json(self) -> Value {
        let Self { profile, entry } = self;
        let mut server = json!({
            "$schema": SCHEMA,
            "name": entry.name,
            "description": entry.description,
            "version": entry.version,
            "remotes": [{"type": "streamable-http", "url": profile.url()}],
        });
        if let Some(title) = &entry.title {
            server["title"] = title.as_str().into();
        }
        let time = entry.loaded_at.to_string();
        let official = json!({"status": "active", "publishedAt": time, "updatedAt": time, "isLatest": true});
        json!({"server": server, "_meta": {"io.modelcontextprotocol.registry/official": official}})
    }
}

impl Query {
    pub fn new(params: &Params) -> Result<Self, String> {
        let text = |name| params.get(name).unwrap_or_default();
        let malformed = |name, expected| format!("`{name}` is {:?}, but must be {expected}", excerpt(text(name), 40));
        let limit = match params.get("limit").map(str::parse::<usize>) {
            None => DEFAULT_LIMIT,
            Some(Ok(limit @ 1..)) => limit.min(MAX_LIMIT),
            Some(_) => return Err(malformed("limit", "a whole number from 1")),
        };
        let updated_since = params.get("updated_since").map(str::parse).transpose();
        Ok(Self {
            cursor: text("cursor").to_owned(),
            limit,
            search: text("search").to_ascii_lowercase(),
            version: params.get("version").unwrap_or("latest").to_owned(),
            updated_since: updated_since.map_err(|_| malformed("updated_since", "a time as in RFC 3339"))?,
        })
    }

    /// It may look at every server that is listed, but at no other.
    pub fn run(&self, snapshot: &Snapshot) -> Value {
        let ids = &snapshot.in_registry;
        let rest = ids.iter().skip(ids.partition_point(|id| **id <= *self.cursor));
        let rest = rest.take_while(|_| budget::spend(STEPS_PER_SERVER).is_ok());
        let mut found = rest.filter_map(|id| Listed::with_id(snapshot, id)).filter(|listed| self.matches(listed));
        let page: Vec<Listed<'_>> = found.by_ref().take(self.limit).collect();
        let mut list = server_list(&page);
        if let (Some(last), Some(_)) = (page.last(), found.next()) {
            list["metadata"]["nextCursor"] = json!(last.profile.id);
        }
        list
    }

    fn matches(&self, listed: &Listed<'_>) -> bool {
        listed.has_version(&self.version)
            && self.updated_since.is_none_or(|time| listed.entry.loaded_at >= time)
            && listed.name().to_ascii_lowercase().contains(&self.search)
    }
}

pub(super) fn server_list(page: &[Listed<'_>]) -> Value {
    let servers: Vec<Value> = page.iter().map(|listed| listed.to_json()).collect();
    json!({"servers": servers, "metadata": {"count": page.len()}})
}
