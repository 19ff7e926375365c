//! Another MCP server as a source, over Streamable HTTP or as a child process, in either era.
//!
//! A `link` is the conversation that one credential has with it. Nothing that is learnt on one link reaches another.

mod child;
mod demux;
mod events;
mod link;
mod lists;
mod message;
mod single_flight;
mod transport;
mod watch;

use std::sync::Arc;
use std::time::Duration;

pub use child::{Command, stop_children};
pub use events::EventParser;
use link::{Ask, Link, Settings};
use message::Fault;
use quick_cache::sync::Cache;
use serde_json::{Map, Value};
use toolgate_core::handler::{Interruption, ToolListing, TraceContext};
use toolgate_core::lists::{Capabilities, ItemList, ListError, ListKind, PromptsAndResources, Subscription};
use toolgate_core::settings::HttpUrl;
use toolgate_core::{BoxFuture, Call, Caller, Handler, Requester, ToolResult, ToolSet, json, mirror};
use toolgate_upstream::{Upstream, UpstreamLimits};
use transport::Transport;

const MOST_CALLERS: usize = 4096;

/// How the server is reached.
pub enum Address {
    Url(HttpUrl, Box<Upstream>),
    Command(Command),
}

pub struct McpHandler {
    shared: Arc<Link>,
    /// By the caller's token, where the credential carries the caller.
    of_callers: Option<Cache<[u8; 32], Arc<Link>>>,
}

impl McpHandler {
    /// `may_ask` where callers can have a session, through which an older server's questions could reach them.
    pub fn new(address: Address, server: &str, limits: UpstreamLimits, refresh: Duration, may_ask: bool) -> Self {
        let is_per_caller = matches!(&address, Address::Url(_, upstream) if upstream.carries_caller());
        let transport = Transport::new(address, limits.reply);
        let settings =
            Settings { transport, server: server.to_owned(), limits, may_ask, refresh, tool_sets: Default::default() };
        Self { shared: Link::new(settings.into(), None), of_callers: is_per_caller.then(|| Cache::new(MOST_CALLERS)) }
    }

    fn link(&self, caller: Option<&Arc<Caller>>) -> Arc<Link> {
        let (Some(links), Some(caller)) = (&self.of_callers, caller) else { return self.shared.clone() };
        let make = || Ok::<_, std::convert::Infallible>(Link::new(self.shared.settings.clone(), Some(caller.clone())));
        let Ok(link) = links.get_or_insert_with(&caller.fingerprint(), make);
        link
    }

    /// Each time the shared tools have changed, or may have because the server was lost.
    pub fn tool_changes(&self) -> tokio::sync::watch::Receiver<()> {
        self.shared.board.tool_changes.subscribe()
    }

    /// Relays a request about a prompt or a resource.
    async fn relay(
        &self,
        method: &str,
        params: &Map<String, Value>,
        requester: &Requester,
        trace: Option<&TraceContext>,
    ) -> Result<Map<String, Value>, Interruption> {
        let mut members = Vec::new();
        message::push_members(&mut members, params);
        let name = params.get("name").or(params.get("uri")).and_then(Value::as_str);
        let ask = Ask { name, members: &members, requester, trace, ..Ask::new(method) };
        let failed = |message| Interruption::Protocol { code: -32603, message, data: None };
        let result = self.link(requester.caller.as_ref()).request(&ask).await;
        let result = result.and_then(|result| message::read_result(&result));
        let members = result.map_err(|fault| self.interruption(fault, method, true).unwrap_or_else(failed))??;
        Ok(members
            .into_iter()
            .map(|(key, text)| (key, serde_json::from_slice(text.bytes()).unwrap_or_default()))
            .collect())
    }

    /// The error that the client is to get, or else words for the model.
    fn interruption(&self, fault: Fault, what: &str, is_read: bool) -> Result<Interruption, String> {
        if let Fault::Error(error) = &fault
            && let (Some(code), Some(message)) = (error["code"].as_i64(), error["message"].as_str())
            // These are about the gateway's request, and the client could do nothing about them.
            && ![-32020, -32022, -32042, -32600, -32700].contains(&code)
        {
            return Ok(Interruption::Protocol { code, message: message.to_owned(), data: error.get("data").cloned() });
        }
        tracing::warn!(server = self.shared.settings.server, request = what, "the MCP server {}", fault.detail());
        Err(fault.explain(is_read))
    }

    async fn run(&self, call: Call<'_>) -> Result<Result<ToolResult, Interruption>, Fault> {
        let link = self.link(call.requester.caller.as_ref());
        let mut members = b"\"name\":".to_vec();
        json::push_string(&mut members, &call.tool.id);
        members.extend_from_slice(b",\"arguments\":");
        call.arguments.write(&mut members);
        members.push(b',');
        let send = async |mirrored: &[mirror::Mirrored]| {
            let header = |it: &mirror::Mirrored| {
                Some((it.header.clone(), mirror::encode(&json::as_text(it.value_in(call.arguments.as_value())?))))
            };
            let headers: Vec<_> = mirrored.iter().filter_map(header).collect();
            let (name, requester, trace) = (Some(call.tool.id.as_str()), call.requester, call.trace);
            link.request(&Ask {
                method: "tools/call",
                name,
                tool: call.name,
                members: &members,
                headers: &headers,
                requester,
                trace,
            })
            .await
        };
        let mut result = send(&call.tool.mirrored).await;
        // The tool has new mirror headers. The call did not run, so it is safe to send again.
        if matches!(&result, Err(Fault::Error(error)) if error["code"] == -32020) {
            link.board.invalidate(ListKind::Tools);
            let listed =
                link.clone().list(ListKind::Tools, Duration::ZERO).await.ok().and_then(|listed| listed.tools.clone());
            if let Some(tool) = listed
                .iter()
                .flat_map(|set| set.tools())
                .find(|it| it.id == call.tool.id && it.mirrored != call.tool.mirrored)
            {
                result = send(&tool.mirrored).await;
            }
        }
        Ok(message::read_result(&result?)?.map(message::tool_result))
    }
}

impl Handler for McpHandler {
    fn tools(&self) -> Arc<ToolSet> {
        self.tools_for(None).unwrap_or_else(ToolSet::empty)
    }

    fn call<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<ToolResult, Interruption>> {
        Box::pin(async move {
            // An upstream's word that a tool only reads proves nothing.
            self.run(call).await.unwrap_or_else(|fault| {
                self.interruption(fault, call.name, false).map_or_else(|text| Ok(ToolResult::error(text)), Err)
            })
        })
    }

    fn preview(&self, call: Call<'_>) -> Result<String, String> {
        let request = serde_json::json!({"method": "tools/call", "params": {"name": call.tool.id, "arguments": call.arguments.as_value()}});
        self.shared.settings.transport.describe(&request, call)
    }

    fn kind(&self) -> &'static str {
        "mcp"
    }

    fn tool_listing(&self) -> ToolListing {
        if self.of_callers.is_some() { ToolListing::PerCaller } else { ToolListing::Changing }
    }

    fn tools_for(&self, caller: Option<&Arc<Caller>>) -> Option<Arc<ToolSet>> {
        self.link(caller).known(ListKind::Tools)?.tools.clone()
    }

    fn refresh_tools<'a>(
        &'a self,
        caller: Option<&'a Arc<Caller>>,
        max_age: Duration,
    ) -> BoxFuture<'a, Result<(), ListError>> {
        Box::pin(async move { self.link(caller).list(ListKind::Tools, max_age).await.map(drop).map_err(ListError) })
    }

    fn prompts_and_resources(&self) -> Option<&dyn PromptsAndResources> {
        Some(self)
    }

    /// Returns once the server is telling of changes, or has been given time to.
    fn subscribe<'a>(
        &'a self,
        caller: Option<&'a Arc<Caller>>,
        uris: Vec<String>,
    ) -> BoxFuture<'a, Option<Box<dyn Subscription>>> {
        Box::pin(async move { Some(Box::new(self.link(caller).watch(uris).await) as Box<dyn Subscription>) })
    }
}

impl PromptsAndResources for McpHandler {
    fn capabilities<'a>(&'a self, caller: Option<&'a Arc<Caller>>) -> BoxFuture<'a, Option<Capabilities>> {
        Box::pin(async move {
            let link = self.link(caller);
            if link.greeting.failure_being_retried().is_some() {
                return None;
            }
            // In a task, so that a caller who stops waiting does not undo the handshake.
            let hello = tokio::spawn(async move { link.hello().await }).await.ok()?.ok()?;
            let has = |pointer: &str| hello.capabilities.pointer(pointer).is_some_and(|value| *value != false);
            Some(Capabilities {
                prompts: has("/prompts"),
                resources: has("/resources"),
                subscriptions: has("/resources/subscribe"),
                completions: has("/completions"),
            })
        })
    }

    fn list<'a>(
        &'a self,
        kind: ListKind,
        caller: Option<&'a Arc<Caller>>,
        max_age: Duration,
    ) -> BoxFuture<'a, Result<Arc<ItemList>, ListError>> {
        Box::pin(async move { Ok(self.link(caller).list(kind, max_age).await.map_err(ListError)?.list.clone()) })
    }

    fn request<'a>(
        &'a self,
        method: &'a str,
        params: &'a Map<String, Value>,
        requester: &'a Requester,
        trace: Option<&'a TraceContext>,
    ) -> BoxFuture<'a, Result<Map<String, Value>, Interruption>> {
        Box::pin(self.relay(method, params, requester, trace))
    }
}
