//! The server's four lists, each kept for as long as its hints allow.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use serde_json::{Map, Value, json};
use tokio::time::Instant;
use toolgate_core::crypto::digest;
use toolgate_core::lists::{ItemList, ListKind};
use toolgate_core::mirror::Mirrored;
use toolgate_core::schema::Schema;
use toolgate_core::{Tool, ToolSet};

use super::link::{Ask, Link};
use super::message::Fault;
use super::single_flight::SingleFlight;

const MOST_PAGES: usize = 1000;
const MOST_BYTES: usize = 64 << 20;

pub(crate) struct Listed {
    /// Empty for tools.
    pub list: Arc<ItemList>,
    pub tools: Option<Arc<ToolSet>>,
    fetched: Instant,
    epoch: u64,
}

#[derive(Default)]
pub(super) struct List {
    latest: ArcSwapOption<Listed>,
    fetching: SingleFlight<String>,
}

impl Link {
    pub fn known(&self, kind: ListKind) -> Option<Arc<Listed>> {
        self.lists[kind as usize].latest.load_full()
    }

    pub async fn list(self: Arc<Self>, kind: ListKind, good_for: Duration) -> Result<Arc<Listed>, String> {
        let asked = Instant::now();
        let good = move |link: &Self| {
            link.known(kind)
                .filter(|it| it.epoch == link.board.epoch(kind) && asked < it.fetched + it.list.ttl.max(good_for))
        };
        if let Some(listed) = good(&self) {
            return Ok(listed);
        } else if let Some(why) = self.lists[kind as usize].fetching.failure_being_retried() {
            return Err(why);
        }
        // In a task, so that the fetch is not lost when a caller stops waiting for it.
        let refresh = async move { self.lists[kind as usize].fetching.take(|| good(&self), self.refresh(kind)).await };
        tokio::spawn(refresh).await.map_err(|error| error.to_string())?
    }

    async fn refresh(self: &Arc<Self>, kind: ListKind) -> Result<Arc<Listed>, String> {
        let listed = self.fetch(kind).await.map(Arc::new).map_err(|fault| {
            let why = format!("the MCP server {}", fault.detail());
            // The loader reports on the tools that all callers share.
            if kind != ListKind::Tools || self.caller.is_some() {
                tracing::warn!(server = self.settings.server, request = kind.method(), "{why}");
            }
            why
        })?;
        let before = self.lists[kind as usize].latest.swap(Some(listed.clone()));
        let id = |listed: &Listed| listed.tools.as_ref().map(|tools| tools.id());
        if id(&listed) != before.as_deref().and_then(id) {
            self.board.tool_changes.send_replace(());
        }
        Ok(listed)
    }

    async fn fetch(self: &Arc<Self>, kind: ListKind) -> Result<Listed, Fault> {
        let (epoch, mut items, mut ttl) = (self.board.epoch(kind), Vec::new(), self.settings.refresh);
        let (mut cursor, mut pages, mut bytes) = (Some(String::new()), 0, 0);
        let mut is_private = false;
        if self.hello().await?.capabilities.get(kind.capability()).is_none() && kind != ListKind::Tools {
            (cursor, ttl) = (None, Duration::ZERO);
        }
        while let Some(members) = cursor {
            let page = match self.request(&Ask { members: members.as_bytes(), ..Ask::new(kind.method()) }).await {
                Err(Fault::Error(error)) if error["code"] == -32601 => format!(r#"{{"{}":[]}}"#, kind.key()).into(),
                page => page?,
            };
            (pages, bytes) = (pages + 1, bytes + page.len());
            if pages > MOST_PAGES || bytes > MOST_BYTES {
                return Err(Fault::Malformed("a list of over 1,000 pages or 64 MiB"));
            }
            let mut page: Value =
                serde_json::from_slice(&page).map_err(|_| Fault::Malformed("a list that cannot be read"))?;
            items.append(
                page.get_mut(kind.key())
                    .and_then(Value::as_array_mut)
                    .ok_or(Fault::Malformed("a list without items"))?,
            );
            ttl = ttl.min(Duration::from_millis(page["ttlMs"].as_u64().unwrap_or_default()));
            is_private |= page["cacheScope"] == "private";
            // An empty cursor is a real one, but some servers end their list with it and then start again.
            let next = page["nextCursor"].is_string().then(|| format!(r#""cursor":{},"#, page["nextCursor"]));
            cursor = next.filter(|next| *next != members);
        }
        let tools = (kind == ListKind::Tools).then(|| {
            let all = Value::from(std::mem::take(&mut items));
            self.settings.tool_sets.get_or_make(digest(&[all.to_string().as_bytes()]), || self.tool_set(all))
        });
        Ok(Listed { list: Arc::new(ItemList { items, ttl, is_private }), tools, fetched: Instant::now(), epoch })
    }

    fn tool_set(&self, all: Value) -> ToolSet {
        let mut names = foldhash::HashSet::default();
        let usable = |definition: &Value| {
            let tool = tool_of(definition)
                .and_then(|it| if names.insert(it.id.clone()) { Ok(it) } else { Err("it is listed twice".into()) });
            let skip = |why: &String| {
                tracing::warn!(
                    server = self.settings.server,
                    "skipped the upstream's tool {}: {why}",
                    definition["name"]
                )
            };
            tool.inspect_err(skip).ok()
        };
        ToolSet::new(toolgate_core::json::items(&all).iter().filter_map(usable).collect())
    }
}

fn tool_of(definition: &Value) -> Result<Tool, String> {
    let mut others = definition.as_object().cloned().unwrap_or_default();
    let mut take = |key: &str| others.shift_remove(key).unwrap_or_default();
    let (name, description, mut input, mut output, annotations) =
        (take("name"), take("description"), take("inputSchema"), take("outputSchema"), take("annotations"));
    // Tasks are not relayed.
    if take("execution")["taskSupport"] == "required" {
        return Err("it runs only as a task".into());
    }
    let name = name.as_str().filter(|name| !name.is_empty()).ok_or("it has no name")?;
    let kind = input.as_object_mut().map(|schema| schema.entry("type").or_insert("object".into()));
    if kind.is_none_or(|kind| kind != "object") {
        return Err("its inputSchema is not that of an object".into());
    }
    Mirrored::all_in(&input)?;
    [&mut input, &mut output].into_iter().for_each(spell_out_boolean_properties);
    let mut tool = Tool::new(name, description.as_str().filter(|text| !text.is_empty()).unwrap_or(name), &input);
    tool.output = output.is_object().then(|| Schema::verbatim(&output));
    tool.annotations = annotations.as_object().cloned().unwrap_or_default();
    tool.extra = others;
    Ok(tool)
}

/// Before 2026-07-28, each property's schema is an object, and a client refuses the whole listing over one that is not.
fn spell_out_boolean_properties(schema: &mut Value) {
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut);
    for property in properties {
        if let Value::Bool(admits) = *property {
            *property = if admits { json!({}) } else { json!({"not": {}}) };
        }
    }
}
