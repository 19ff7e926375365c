//! The server's four lists, each kept for as long as its hints allow.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use bytes::Bytes;
use serde_json::Value;
use tokio::time::Instant;
use toolgate_core::crypto::digest;
use toolgate_core::json::JsonText;
use toolgate_core::lists::{Item, ItemList, ListError, ListKind};
use toolgate_core::memory::{Reservation, run_blocking};
use toolgate_core::tool::About;
use toolgate_core::{ToolSet, rpc_code};

use crate::connection::{McpConnection, McpSource};
use crate::error::McpError;
use crate::handshake::ensure_handshake;
use crate::nodes::{self, MAX_MESSAGE_NODES, MAX_RESULT_NODES};
use crate::pace::read_aside;
use crate::resend::own_request;
use crate::room::share_of;
use crate::single_flight::SingleFlight;
use crate::tools::{CachedTools, room_for, tool_set};

const MAX_PAGES: usize = 1000;
const MAX_LIST_BYTES: usize = 64 << 20;
const MAX_ITEMS: usize = 100_000;

pub(crate) struct FetchedList {
    /// For tools this has no items, as they are in `tools`.
    pub list: Arc<ItemList>,
    tools: Option<Arc<CachedTools>>,
    /// Its room in the cache of lists. Without any, it serves only the request that had it fetched.
    room: Option<Reservation>,
    fetched_at: Instant,
    /// The list's epoch when the fetch began.
    epoch: u64,
}

impl FetchedList {
    pub fn tools(&self) -> Option<&Arc<ToolSet>> {
        Some(&self.tools.as_ref()?.set)
    }

    /// Its room, for the list that replaces it, unless another connection has the same tools.
    fn room_to_hand_on(&self) -> Option<Reservation> {
        if self.tools.as_ref().is_some_and(|tools| Arc::strong_count(tools) > 1) { None } else { self.room.clone() }
    }
}

/// The items of one or more of a list's pages, as the server wrote them.
#[derive(Default)]
struct Pages {
    items: Vec<JsonText>,
    ttl: Duration,
    is_private: bool,
}

/// The lists of one connection.
pub(crate) struct ListCache {
    connection: Arc<McpConnection>,
    entries: [ListEntry; ListKind::ALL.len()],
    /// The server has refused the person's account its tools, and has not listed any since.
    is_refused: AtomicBool,
}

#[derive(Default)]
struct ListEntry {
    latest: ArcSwapOption<FetchedList>,
    fetching: SingleFlight<ListError>,
}

impl ListCache {
    pub fn new(connection: Arc<McpConnection>) -> Arc<Self> {
        Arc::new(Self { connection, entries: Default::default(), is_refused: false.into() })
    }

    pub fn is_refused(&self) -> bool {
        self.is_refused.load(Ordering::Relaxed)
    }

    /// The list as it was last fetched, however long ago.
    pub fn latest(&self, kind: ListKind) -> Option<Arc<FetchedList>> {
        self.entry(kind).latest.load_full()
    }

    /// A list that is fresh by the server's own hints, or no older than `max_age`.
    pub async fn get(self: &Arc<Self>, kind: ListKind, max_age: Duration) -> Result<Arc<FetchedList>, ListError> {
        let asked_at = Instant::now();
        if let Some(list) = self.fresh(kind, max_age, asked_at) {
            return Ok(list);
        }
        if let Some(error) = self.entry(kind).fetching.error_being_retried() {
            return Err(error);
        }
        // The fetch has a task of its own, so that it is not lost when a caller stops waiting for it.
        let cache = self.clone();
        let task = tokio::spawn(async move {
            cache.entry(kind).fetching.run(|| cache.fresh(kind, max_age, asked_at), cache.refresh(kind)).await
        });
        task.await.map_err(|error| ListError(error.to_string()))?
    }

    fn entry(&self, kind: ListKind) -> &ListEntry {
        &self.entries[kind as usize]
    }

    /// Age is measured at `asked_at`, so that those who waited for one fetch share it even if it may not be cached.
    fn fresh(&self, kind: ListKind, max_age: Duration, asked_at: Instant) -> Option<Arc<FetchedList>> {
        let latest = self.latest(kind)?;
        let is_unchanged = latest.epoch == self.connection.demux.epoch(kind);
        if is_unchanged && asked_at < latest.fetched_at + latest.list.ttl.max(max_age) { Some(latest) } else { None }
    }

    async fn refresh(&self, kind: ListKind) -> Result<Arc<FetchedList>, ListError> {
        let connection = &self.connection;
        let room = match self.latest(kind).and_then(|latest| latest.room_to_hand_on()) {
            Some(room) => room,
            None => share_of(&connection.source.memory.lists, connection.caller.as_deref()).reservation(),
        };
        // The pages count together, until they have been read.
        let fetched = match Reservation::scope(Some(connection.reservation()), fetch(connection, kind, room)).await {
            Ok(fetched) => Arc::new(fetched),
            Err(error) => {
                if kind == ListKind::Tools
                    && error.refuses_account()
                    && connection.source.transport.accounts().is_some()
                {
                    self.is_refused.store(true, Ordering::Relaxed);
                    self.entry(kind).latest.store(None);
                }
                let error = ListError(format!("the MCP server {error}"));
                // The loader reports on the tools that all callers share.
                if kind != ListKind::Tools || connection.caller.is_some() {
                    tracing::warn!(server = connection.source.server, request = kind.method(), "{error}");
                }
                return Err(error);
            }
        };
        let cached = if fetched.room.is_some() { Some(fetched.clone()) } else { None };
        let previous = self.entry(kind).latest.swap(cached);
        if kind == ListKind::Tools {
            self.is_refused.store(false, Ordering::Relaxed);
        }
        let previous_tools = previous.as_ref().and_then(|previous| previous.tools());
        if fetched.tools().map(|tools| tools.id()) != previous_tools.map(|tools| tools.id()) {
            connection.demux.tool_changes.send_replace(());
        }
        Ok(fetched)
    }
}

async fn fetch(connection: &Arc<McpConnection>, kind: ListKind, room: Reservation) -> Result<FetchedList, McpError> {
    let epoch = connection.demux.epoch(kind);
    let handshake = ensure_handshake(connection).await?;
    // Tools are asked for even if the server does not declare them.
    let pages = if kind == ListKind::Tools || handshake.declares(&format!("/{}", kind.capability())) {
        fetch_all_pages(connection, kind).await?
    } else {
        Pages::default()
    };
    // Reading the items of a long list would hold up an I/O worker.
    let source = connection.source.clone();
    let reading = run_blocking(move || read_items(pages, kind, &source, &handshake.about, epoch, room));
    reading.await.map_err(|_| McpError::Malformed("a list that cannot be read"))?
}

fn read_items(
    pages: Pages,
    kind: ListKind,
    source: &McpSource,
    about: &About,
    epoch: u64,
    room: Reservation,
) -> Result<FetchedList, McpError> {
    let Pages { items, ttl, is_private } = pages;
    let mut list = ItemList { items: Vec::new(), ttl, is_private };
    let mut tools = None;
    let room = if kind == ListKind::Tools {
        let mut texts: Vec<_> = items.iter().map(|item| &item.bytes()[..]).collect();
        texts.extend([about.title.as_bytes(), about.instructions.as_bytes()]);
        let make = || {
            room.try_resize(room_for(&items)? + about.instructions.len()).map_err(|_| McpError::NoRoomForList)?;
            let set = tool_set(&items, &source.server, source.node_limits, source.schema_form);
            let set = Arc::new(set.with_about(about.clone()));
            Ok::<_, McpError>(CachedTools { set, room })
        };
        Some(tools.insert(source.tool_sets.get_or_try(digest(&texts), make)?).room.clone())
    } else {
        for text in items {
            let item = nodes::parse(text.bytes(), MAX_RESULT_NODES)?;
            if let Some(name) = item[kind.item_key()].as_str() {
                // It is written anew, so that a repeated key cannot show a client another name than rules saw.
                list.items.push(Item { name: name.to_owned(), definition: JsonText::from(&item) });
            }
        }
        let room_of = |item: &Item| 2 * size_of::<Item>() + item.name.len() + item.definition.bytes().len();
        if room.try_resize(list.items.iter().map(room_of).sum()).is_ok() { Some(room) } else { None }
    };
    Ok(FetchedList { list: Arc::new(list), tools, room, fetched_at: Instant::now(), epoch })
}

async fn fetch_all_pages(connection: &Arc<McpConnection>, kind: ListKind) -> Result<Pages, McpError> {
    let mut list = Pages { ttl: connection.source.max_list_ttl, ..Pages::default() };
    let mut params = String::new();
    let mut pages = 0;
    let mut bytes = 0;
    let mut first_page = None;
    loop {
        let text = fetch_page(connection, kind, &params).await?;
        // An empty cursor is a real one, but some servers end their list with it and then start again.
        if first_page.as_ref() == Some(&text) {
            return Ok(list);
        }
        first_page.get_or_insert_with(|| text.clone());
        pages += 1;
        bytes += text.len();
        if pages > MAX_PAGES || bytes > MAX_LIST_BYTES {
            return Err(McpError::Malformed("a list of over 1,000 pages or 64 MiB"));
        }
        let room = MAX_ITEMS - list.items.len();
        let (page, cursor) = read_aside(text, move |text| read_page(text, kind, room)).await??;
        list.items.extend(page.items);
        list.ttl = list.ttl.min(page.ttl);
        list.is_private |= page.is_private;
        if !cursor.is_string() {
            return Ok(list);
        }
        // A cursor that leads to itself ends the list too.
        let next_params = format!(r#""cursor":{cursor},"#);
        if next_params == params {
            return Ok(list);
        }
        params = next_params;
    }
}

/// Returns a page of at most `room` items, and its `nextCursor`.
fn read_page(text: &Bytes, kind: ListKind, room: usize) -> Result<(Pages, Value), McpError> {
    nodes::check_to_depth(text, 1, MAX_MESSAGE_NODES)?;
    let members = JsonText::members_in(text).ok_or(McpError::Malformed("a list that cannot be read"))?;
    let no_items = McpError::Malformed("a list without items");
    let Some(items) = members.get(kind.key()) else { return Err(no_items) };
    // The array itself is one of the values.
    if nodes::check_to_depth(items.bytes(), 1, 1 + room).is_err() {
        return Err(McpError::Malformed("a list of over 100,000 items"));
    }
    let scalar = |key| members.get(key).and_then(|text| nodes::parse(text.bytes(), 1).ok()).unwrap_or_default();
    let page = Pages {
        items: items.items().ok_or(no_items)?,
        ttl: Duration::from_millis(scalar("ttlMs").as_u64().unwrap_or_default()),
        is_private: scalar("cacheScope") == "private",
    };
    Ok((page, scalar("nextCursor")))
}

/// A server that does not know the method is taken to have an empty list.
async fn fetch_page(connection: &Arc<McpConnection>, kind: ListKind, params: &str) -> Result<Bytes, McpError> {
    match own_request(connection, kind.method(), params).await {
        Err(error) if error.rpc_code() == Some(rpc_code::METHOD_NOT_FOUND) => {
            Ok(format!(r#"{{"{}":[]}}"#, kind.key()).into())
        }
        outcome => outcome,
    }
}
