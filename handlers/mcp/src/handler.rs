//! The [`Handler`] for an MCP server. It picks each caller's client, and decides who is told of an error.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Map, Value, json};
use toolgate_core::arguments::TooManyNodes;
use toolgate_core::handler::{Reading, ToolListing};
use toolgate_core::interner::Interner;
use toolgate_core::lists::{Capabilities, ItemList, ListError, ListKind, PromptsAndResources, Subscription};
use toolgate_core::tasks::{TaskReport, TaskRequest, Tasks};
use toolgate_core::{
    BoxFuture, Call, Caller, Handler, Interruption, Requester, Revision, ToolResult, ToolSet, TraceContext, rpc_code,
};
use toolgate_upstream::credential::Account;
use toolgate_upstream::{Attempt, CircuitBreaker, Effect, Health, Input, NotSent, UpstreamLimits};

use crate::account_listener::AccountListener;
use crate::accounts::CAPABILITIES_UNTIL_CONNECTED;
use crate::client::McpClient;
use crate::connection::McpSource;
use crate::endpoints::Endpoints;
use crate::error::{McpError, SERVICE};
use crate::handshake::ensure_handshake;
use crate::legacy_link::{self, ModernTools};
use crate::links::Links;
use crate::members::ResultMembers;
use crate::opening::Opening;
use crate::request::with_wire_names;
use crate::result::{RelayedResult, parse_members, tool_result};
use crate::room::Shares;
use crate::schemas::SchemaSettings;
use crate::task_report::read_report;
use crate::transport::{Address, Transport};
use crate::watch::ChangeListener;

/// How long a new subscription waits to learn whether the server has sessions.
const SUBSCRIBE_TIMEOUT: Duration = Duration::from_secs(1);

pub struct McpHandler {
    source: Arc<McpSource>,
    shared_client: Arc<McpClient>,
    links: Links,
    modern_tools: ModernTools,
    /// It sees whole requests, since a server may take a message, or begin a stream, and then never answer.
    breaker: CircuitBreaker,
}

/// What becomes of an older server's own requests, such as an elicitation. They can reach only a client with a session.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ServerRequests {
    Relayed,
    Refused,
}

/// How the gateway speaks with the server.
#[derive(Clone, Copy)]
pub struct Protocol {
    /// The only revision to speak. Without one, it is negotiated.
    pub revision: Option<Revision>,
    pub requests: ServerRequests,
}

impl McpHandler {
    /// No list is cached for longer than `refresh`.
    pub fn new(
        address: Address,
        server: &str,
        limits: UpstreamLimits,
        schemas: SchemaSettings,
        refresh: Duration,
        protocol: Protocol,
        memory: Shares,
    ) -> Self {
        let source = Arc::new(McpSource {
            transport: Transport::new(address, limits.reply, &memory.messages),
            server: server.to_owned(),
            timeout: limits.timeout,
            revision: protocol.revision,
            relays_server_requests: protocol.requests == ServerRequests::Relayed,
            has_one_session: AtomicBool::new(false),
            endpoints: Endpoints::default(),
            max_list_ttl: refresh,
            node_limits: schemas.limits,
            schema_form: schemas.form,
            tool_sets: Interner::default(),
            memory,
        });
        Self {
            shared_client: McpClient::new(source.clone(), None, Opening::Probe),
            links: Links::new(source.clone()),
            modern_tools: ModernTools::default(),
            source,
            breaker: CircuitBreaker::default(),
        }
    }

    /// The receiver is signalled each time the shared tools have changed, or may have because the server was lost.
    pub fn tool_changes(&self) -> tokio::sync::watch::Receiver<()> {
        self.shared_client.connection.demux.tool_changes.subscribe()
    }

    /// The client that lists the caller's tools.
    fn client(&self, caller: Option<&Arc<Caller>>) -> Arc<McpClient> {
        match caller {
            Some(caller) if self.source.transport.carries_caller() => self.links.get_or_open(caller),
            _ => self.shared_client.clone(),
        }
    }

    /// The client for the caller's requests. A server may keep state in a session, and ask or log there without saying
    /// for whom, so each caller has their own also where all share one credential.
    async fn acting_client(&self, caller: Option<&Arc<Caller>>) -> Result<Arc<McpClient>, McpError> {
        if let Some(caller) = caller
            && !self.source.transport.carries_caller()
            && ensure_handshake(&self.shared_client.connection).await?.session.is_http_session()
            && !self.has_one_session()
        {
            let client = self.links.get_or_open(caller);
            match ensure_handshake(&client.connection).await {
                Ok(_) => return Ok(client),
                Err(_) if self.has_one_session() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(self.client(caller))
    }

    /// Whether there is a credential to send for the caller. Where each person has an account, this looks it up.
    async fn has_credential(&self, caller: Option<&Arc<Caller>>) -> Result<bool, ListError> {
        let Some(accounts) = self.source.transport.accounts() else { return Ok(true) };
        let Some(caller) = caller else { return Ok(false) };
        let account = accounts.find(caller).await?;
        if matches!(account, Account::Connected(_) | Account::NotConnected) {
            self.links.remove_others_than(caller, account);
        }
        Ok(matches!(account, Account::Connected(_)))
    }

    fn has_one_session(&self) -> bool {
        self.source.has_one_session.load(Ordering::Relaxed)
    }

    /// The client that lists the caller's prompts and resources, to which their own requests may have added.
    fn listing_client(&self, caller: Option<&Arc<Caller>>) -> Arc<McpClient> {
        let is_modern =
            self.shared_client.connection.handshake.load().as_ref().is_some_and(|it| it.session.is_modern());
        match caller.filter(|_| !is_modern).and_then(|caller| self.links.get(caller)) {
            Some(client) if !self.has_one_session() => client,
            _ => self.client(caller),
        }
    }

    /// Returns `None` if the call is left to `usual`.
    async fn call_in_legacy_era(&self, usual: &McpClient, call: &Call<'_>) -> Option<Result<RelayedResult, McpError>> {
        if self.modern_tools.contains(call.tool) {
            return None;
        }
        let client = legacy_link::find_with_tool(&self.links, usual, call.requester, call.tool).await?;
        match client.call_tool(call).await {
            Err(McpError::Handshake(_)) => None,
            Err(error) if legacy_link::may_be_unsendable_question(&error) => {
                if legacy_link::is_repeatable(call.tool) {
                    return None;
                }
                self.modern_tools.add(call.tool);
                Some(Err(McpError::Stopped))
            }
            outcome => Some(outcome),
        }
    }

    async fn relay(
        &self,
        method: &str,
        params: &Map<String, Value>,
        requester: &Requester,
        trace: Option<&TraceContext>,
    ) -> Result<RelayedResult, McpError> {
        let usual = self.acting_client(requester.caller.as_ref()).await?;
        if legacy_link::is_wanted(&usual, requester)
            && let Some(client) = legacy_link::find(&self.links, &usual, requester).await
        {
            match client.relay(method, params, requester, trace).await {
                Err(error) if legacy_link::leaves_read_to_modern_era(&error) => {}
                outcome => return outcome,
            }
        }
        usual.relay(method, params, requester, trace).await
    }

    /// Relays a request that is not a call, unless the circuit is open.
    async fn relay_unless_failing(
        &self,
        method: &str,
        params: &Map<String, Value>,
        requester: &Requester,
        trace: Option<&TraceContext>,
    ) -> Result<ResultMembers, Interruption> {
        let attempt = Attempt {
            server: &self.source.server,
            address: "",
            tool: params.get("name").or(params.get("uri")).and_then(Value::as_str).unwrap_or(method),
            caller: requester.caller.as_deref(),
            input: Input::Params(params),
        };
        if let Err(refusal) = self.admit(&attempt) {
            let message = refusal.explain(SERVICE);
            return Err(Interruption::Protocol { code: rpc_code::INTERNAL_ERROR, message, data: None });
        }
        // The link depends on the account. If there is none, the request itself says so.
        let _ = self.has_credential(requester.caller.as_ref()).await;
        let outcome = self.relay(method, params, requester, trace).await;
        self.record(&attempt, &outcome);
        match outcome {
            Ok(RelayedResult::Complete(members)) => Ok(members),
            Ok(RelayedResult::Interrupted(interruption)) => Err(interruption),
            Err(error) => Err(self.to_interruption(&error, method)),
        }
    }

    fn to_interruption(&self, error: &McpError, method: &str) -> Interruption {
        error.to_protocol_error().unwrap_or_else(|| {
            let message = self.report(error, method, Effect::Read);
            Interruption::Protocol { code: rpc_code::INTERNAL_ERROR, message, data: None }
        })
    }

    fn admit(&self, attempt: &Attempt<'_>) -> Result<(), NotSent> {
        self.breaker.admit(attempt).map_err(NotSent::CircuitOpen)
    }

    fn record(&self, attempt: &Attempt<'_>, outcome: &Result<RelayedResult, McpError>) {
        self.breaker.record(attempt, outcome.as_ref().map_or_else(McpError::health, |_| Health::Healthy));
    }

    /// Logs an error that is not passed on to the client as it is, and returns the text for the model.
    fn report(&self, error: &McpError, request: &str, effect: Effect) -> String {
        tracing::warn!(server = self.source.server, request, "the MCP server {error}");
        error.explain(effect)
    }
}

impl Handler for McpHandler {
    fn tools(&self) -> Arc<ToolSet> {
        self.tools_for(None).unwrap_or_else(ToolSet::empty)
    }

    fn call<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<ToolResult, Interruption>> {
        Box::pin(async move {
            let attempt = Attempt::new(call, "");
            if let Err(refusal) = self.admit(&attempt) {
                return Ok(ToolResult::error(refusal.explain(SERVICE)));
            }
            let outcome = match self.acting_client(call.requester.caller.as_ref()).await {
                Ok(client) if legacy_link::is_wanted(&client, call.requester) => {
                    // This future is boxed, or that of every call would have room for it.
                    match Box::pin(self.call_in_legacy_era(&client, &call)).await {
                        Some(outcome) => outcome,
                        None => client.call_tool(&call).await,
                    }
                }
                Ok(client) => client.call_tool(&call).await,
                Err(error) => Err(error),
            };
            self.record(&attempt, &outcome);
            match outcome {
                Ok(RelayedResult::Complete(members)) => Ok(tool_result(members)),
                Ok(RelayedResult::Interrupted(interruption)) => Err(interruption),
                Err(error) => match error.to_protocol_error() {
                    Some(protocol_error) => Err(protocol_error),
                    // Every call counts as a write, because a server's word that a tool only reads proves nothing.
                    None => Ok(ToolResult::error(self.report(&error, call.name, Effect::Write))),
                },
            }
        })
    }

    fn preview(&self, call: Call<'_>) -> Result<String, String> {
        TooManyNodes::check(call.arguments.root().node_count())
            .map_err(|error| format!("The arguments have {error}."))?;
        let renamed = with_wire_names(&call);
        let params = json!({"name": call.tool.id, "arguments": renamed.as_ref().unwrap_or(call.arguments).as_value()});
        let request = json!({"method": "tools/call", "params": params});
        self.source.transport.describe(&request, call).map_err(|error| error.to_string())
    }

    fn reading(&self) -> Reading {
        Reading::InPlace
    }

    fn kind(&self) -> &'static str {
        "mcp"
    }

    fn tool_listing(&self) -> ToolListing {
        if self.source.transport.carries_caller() { ToolListing::PerCaller } else { ToolListing::Changing }
    }

    fn tools_for(&self, caller: Option<&Arc<Caller>>) -> Option<Arc<ToolSet>> {
        if let (Some(accounts), Some(caller)) = (self.source.transport.accounts(), caller) {
            match accounts.tokens.account(caller) {
                Account::Unknown | Account::Impossible => return None,
                Account::NotConnected => return self.tools_for_connecting(),
                Account::Connected(_) => {}
            }
        }
        let client = match caller {
            Some(caller) if self.source.transport.carries_caller() => self.links.get(caller)?,
            _ => self.shared_client.clone(),
        };
        if client.lists.is_refused() {
            return self.tools_for_connecting();
        }
        client.lists.latest(ListKind::Tools)?.tools().cloned()
    }

    fn has_open_circuit(&self) -> bool {
        self.breaker.is_open()
    }

    fn tools_for_connecting(&self) -> Option<Arc<ToolSet>> {
        Some(self.source.transport.accounts()?.connect_tools.clone())
    }

    fn refresh_tools<'a>(
        &'a self,
        caller: Option<&'a Arc<Caller>>,
        max_age: Duration,
    ) -> BoxFuture<'a, Result<(), ListError>> {
        Box::pin(async move {
            if !self.has_credential(caller).await? {
                return Ok(());
            }
            let client = self.client(caller);
            match client.lists.get(ListKind::Tools, max_age).await {
                Err(error) if !client.lists.is_refused() => Err(error),
                _ => Ok(()),
            }
        })
    }

    fn tasks(&self) -> Option<&dyn Tasks> {
        Some(self)
    }

    fn prompts_and_resources(&self) -> Option<&dyn PromptsAndResources> {
        Some(self)
    }

    fn subscribe<'a>(
        &'a self,
        caller: Option<&'a Arc<Caller>>,
        uris: Vec<String>,
    ) -> BoxFuture<'a, Option<Box<dyn Subscription>>> {
        Box::pin(async move {
            if let Some(accounts) = self.source.transport.accounts() {
                let listener =
                    AccountListener::start(accounts.clone(), self.links.clone(), caller?.clone(), uris).await;
                return Some(Box::new(listener) as Box<dyn Subscription>);
            }
            let client = match tokio::time::timeout(SUBSCRIBE_TIMEOUT, self.acting_client(caller)).await {
                Ok(Ok(client)) => client,
                _ => self.listing_client(caller),
            };
            let listener = ChangeListener::start(&client.connection, uris).await;
            Some(Box::new(listener) as Box<dyn Subscription>)
        })
    }
}

impl PromptsAndResources for McpHandler {
    fn capabilities<'a>(&'a self, caller: Option<&'a Arc<Caller>>) -> BoxFuture<'a, Option<Capabilities>> {
        Box::pin(async move {
            if !self.has_credential(caller).await.ok()? {
                return Some(CAPABILITIES_UNTIL_CONNECTED);
            }
            self.client(caller).capabilities().await
        })
    }

    fn are_offered(&self) -> bool {
        let handshake = self.shared_client.connection.handshake.load();
        handshake.as_ref().is_some_and(|handshake| handshake.declares("/prompts") || handshake.declares("/resources"))
    }

    fn list<'a>(
        &'a self,
        kind: ListKind,
        caller: Option<&'a Arc<Caller>>,
        max_age: Duration,
    ) -> BoxFuture<'a, Result<Arc<ItemList>, ListError>> {
        Box::pin(async move {
            if !self.has_credential(caller).await? {
                return Ok(Arc::new(ItemList { items: Vec::new(), ttl: Duration::ZERO, is_private: true }));
            }
            let fetched = self.listing_client(caller).lists.get(kind, max_age).await?;
            Ok(fetched.list.clone())
        })
    }

    fn request<'a>(
        &'a self,
        method: &'a str,
        params: &'a Map<String, Value>,
        requester: &'a Requester,
        trace: Option<&'a TraceContext>,
    ) -> BoxFuture<'a, Result<Map<String, Value>, Interruption>> {
        Box::pin(async move { self.relay_unless_failing(method, params, requester, trace).await.map(parse_members) })
    }
}

impl Tasks for McpHandler {
    fn ask<'a>(
        &'a self,
        id: &'a str,
        request: TaskRequest,
        requester: &'a Requester,
        trace: Option<&'a TraceContext>,
    ) -> BoxFuture<'a, Result<Option<TaskReport>, Interruption>> {
        Box::pin(async move {
            let mut params = Map::from_iter([("taskId".to_owned(), id.into())]);
            let method = match request {
                TaskRequest::Get => "tasks/get",
                TaskRequest::Cancel => "tasks/cancel",
                TaskRequest::Update(responses) => {
                    params.insert("inputResponses".into(), responses.into());
                    "tasks/update"
                }
            };
            let members = self.relay_unless_failing(method, &params, requester, trace).await?;
            if method != "tasks/get" {
                return Ok(None);
            }
            read_report(members).await.map(Some).map_err(|error| self.to_interruption(&error, method))
        })
    }
}
