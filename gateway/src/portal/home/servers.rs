//! The servers that a person may use.

use std::collections::BinaryHeap;
use std::sync::Arc;

use askama::Template;
use toolgate_core::json::excerpt;
use toolgate_core::{Caller, budget};

use super::candidates::candidates;
use super::links::home_link;
use super::snippets::{Snippet, snippets};
use crate::limits::POOL_STEPS;
use crate::pages::Message;
use crate::portal::visit::Visit;
use crate::state::{Profile, Snapshot};
use crate::store::database::ServerRef;

const PAGE_SIZE: usize = 20;
const MAX_DESCRIPTION_BYTES: usize = 160;
/// Mostly for reading memory that no cache holds.
const STEPS_PER_SERVER: usize = 50;

#[derive(Template)]
#[template(path = "home/servers.html")]
pub(super) struct Servers<'a> {
    servers: Vec<Listed<'a>>,
    /// How many match, on all pages.
    total: usize,
    search: &'a str,
    home: String,
    first_page: Option<String>,
    next_page: Option<String>,
}

struct Listed<'a> {
    id: &'a str,
    description: String,
    url: String,
    snippets: [Snippet; 6],
}

/// One page of ids, in order.
struct Found {
    ids: Vec<Arc<str>>,
    total: usize,
    has_more: bool,
}

impl<'a> Servers<'a> {
    pub async fn of(visit: &'a Visit<'a>, person: &Arc<Caller>) -> Result<Self, Message> {
        let search = visit.params.get("search").unwrap_or_default().trim();
        let after = visit.params.get("after").unwrap_or_default();
        let work = {
            let (snapshot, person) = (visit.snapshot.clone(), person.clone());
            let (search, after) = (search.to_ascii_lowercase(), after.to_owned());
            move || find(&snapshot, &person, &search, &after)
        };
        let found = visit.gateway.pool.run(ServerRef::PAGES, Some(person), POOL_STEPS, work).await;
        let found = found.map_err(|_| Message::unavailable("The gateway is too busy to list your servers."))?;

        let link_after = |id: &str| home_link(visit, &[("search", search), ("after", id)], "servers");
        let servers = found.ids.iter().filter_map(|id| visit.snapshot.servers.get(id)?.server.as_ref());
        Ok(Self {
            servers: servers.map(|server| Listed::of(&server.profile)).collect(),
            total: found.total,
            search,
            home: visit.link("/"),
            first_page: (!after.is_empty()).then(|| link_after("")),
            next_page: found.ids.last().filter(|_| found.has_more).map(|last| link_after(last)),
        })
    }

    pub fn ids(&self) -> Vec<&'a str> {
        self.servers.iter().map(|listed| listed.id).collect()
    }

    pub fn is_long(&self) -> bool {
        self.total > PAGE_SIZE / 2
    }

    fn offers_search(&self) -> bool {
        self.is_long() || !self.search.is_empty()
    }
}

impl<'a> Listed<'a> {
    fn of(profile: &'a Profile) -> Self {
        let description = match &profile.registry_entry {
            Some(entry) => &entry.description,
            None => profile.instructions.as_deref().and_then(|text| text.lines().next()).unwrap_or_default(),
        };
        let (description, url) = (excerpt(description, MAX_DESCRIPTION_BYTES).into_owned(), profile.url());
        Self { id: &profile.id, description, snippets: snippets(&profile.id, &url), url }
    }
}

/// Keeps no more than a page. `search` is in lower case.
fn find(snapshot: &Snapshot, person: &Caller, search: &str, after: &str) -> Found {
    let mut first_ids = BinaryHeap::new();
    let (mut total, mut has_more) = (0, false);
    for (id, is_open) in candidates(snapshot, person).take_while(|_| budget::spend(STEPS_PER_SERVER).is_ok()) {
        if !is_open || !id.to_ascii_lowercase().contains(search) {
            continue;
        }
        total += 1;
        if **id > *after {
            first_ids.push(id);
        }
        if first_ids.len() > PAGE_SIZE {
            first_ids.pop();
            has_more = true;
        }
    }
    Found { ids: first_ids.into_sorted_vec().into_iter().cloned().collect(), total, has_more }
}
