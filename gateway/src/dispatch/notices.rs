//! Telling a client that is listening of changes, for as long as its token is good.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures_util::future::{join_all, select_all};
use http::StatusCode;
use serde_json::{Value, json};
use tokio::time::Instant;
use toolgate_core::json;
use toolgate_core::lists::{ListKind, Notice, Subscription};

use super::peer::{Outlet, notification};
use super::relay::Offered;
use super::{Exchange, listing};
use crate::identity::Check;
use crate::mcp::session::{Session, Topic, check_subscriptions};
use crate::mcp::{Answer, Request, ResultWriter, Revision, RpcError};
use crate::policy::Feature;

const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
/// A token can also end early, when its key is withdrawn or it is revoked.
const TOKEN_CHECK: Duration = Duration::from_secs(15);

#[derive(Default, PartialEq)]
struct Wanted {
    tools: bool,
    prompts: bool,
    resources: bool,
    uris: Vec<String>,
}

/// One open stream of notices. It follows its server through reloads.
struct Listener {
    exchange: Exchange,
    outlet: Outlet,
    wanted: Wanted,
    /// The id of a modern client's `subscriptions/listen`.
    subscription: Option<Value>,
    watches: Vec<Box<dyn Subscription>>,
    /// Of the tools that the client was last told of.
    fingerprint: u64,
}

impl Exchange {
    /// `subscriptions/listen`. It returns when the stream is to end.
    pub(super) async fn listen(&self, request: &Request, revision: Revision) -> Result<Answer, RpcError> {
        let not_streaming =
            || RpcError::http(StatusCode::NOT_ACCEPTABLE, "To listen, the client must accept text/event-stream");
        let outlet = self.outlet.clone().ok_or_else(not_streaming)?;
        let (asked, offered) = (request.param("notifications"), self.offered().await);
        if !asked.is_object() {
            return Err(RpcError::invalid_params("`notifications` must be an object"));
        }
        check_subscriptions(json::strings(&asked["resourceSubscriptions"]))?;
        let uris = json::strings(&asked["resourceSubscriptions"])
            .filter(|uri| offered.subscriptions && self.grants(Feature::Resources, Some(uri)));
        let wanted = Wanted {
            tools: asked["toolsListChanged"] == true,
            prompts: asked["promptsListChanged"] == true && offered.prompts,
            resources: asked["resourcesListChanged"] == true && offered.resources,
            uris: uris.map(str::to_owned).collect(),
        };
        let flags = [
            ("toolsListChanged", wanted.tools),
            ("promptsListChanged", wanted.prompts),
            ("resourcesListChanged", wanted.resources),
        ];
        let honoured = flags.into_iter().filter(|(_, is_on)| *is_on).map(|(key, _)| (key, json!(true)));
        let honoured: Value =
            honoured.chain((!wanted.uris.is_empty()).then(|| ("resourceSubscriptions", json!(wanted.uris)))).collect();
        let id: Value = request.id.as_ref().and_then(|id| serde_json::from_slice(id).ok()).unwrap_or_default();
        let listener = Listener::new(self, outlet.clone(), wanted, Some(id.clone()));
        listener.run(Some(json!({"notifications": honoured}))).await?;
        if self.headers.is_none() {
            let _ = outlet
                .send(notification("notifications/cancelled", json!({"requestId": id, "_meta": {SUBSCRIPTION_ID: id}})))
                .await;
        }
        let mut result = ResultWriter::new(request.id.as_ref(), revision);
        result.relayed_member("_meta", &(&json!({SUBSCRIPTION_ID: id})).into());
        Ok(result.complete())
    }

    /// For refusing a stream while its status can still say so.
    pub fn check_room_for_stream(&self) -> Result<(), RpcError> {
        self.server.profile.stats.open_stream(self.settings.limits.open_streams).map(drop).ok_or_else(too_many_streams)
    }

    /// The notices of an older client's session. It returns when the stream is to end.
    pub async fn tell_session(&self, outlet: Outlet) -> Result<(), RpcError> {
        Listener::new(self, outlet, Wanted::default(), None).run(None).await
    }
}

impl Listener {
    fn new(exchange: &Exchange, outlet: Outlet, wanted: Wanted, subscription: Option<Value>) -> Box<Self> {
        let exchange = Exchange { headers: None, outlet: None, ..exchange.clone() };
        Box::new(Self { exchange, outlet, wanted, subscription, watches: Vec::new(), fingerprint: 0 })
    }

    fn session(&self) -> Option<&Session> {
        self.exchange.session.as_ref().filter(|_| self.subscription.is_none())
    }

    async fn run(mut self: Box<Self>, acknowledgement: Option<Value>) -> Result<(), RpcError> {
        let (gateway, stats) = (self.exchange.gateway.clone(), self.exchange.server.profile.stats.clone());
        let _place = stats.open_stream(self.exchange.settings.limits.open_streams).ok_or_else(too_many_streams)?;
        let (mut published, mut changes) =
            (gateway.published.subscribe(), self.session().map(|it| it.mailbox(&gateway.store, Topic::Change)));
        // These futures are boxed, so that an idle listener takes little memory.
        if !Box::pin(self.catch_up(true)).await {
            return Ok(());
        }
        if let Some(acknowledgement) = acknowledgement {
            self.send("notifications/subscriptions/acknowledged", acknowledgement).await;
        }
        let expiry = self
            .exchange
            .caller
            .as_ref()
            .and_then(|caller| UNIX_EPOCH.checked_add(Duration::from_secs(caller.expires_at)));
        let interval = self.session().map_or(TOKEN_CHECK, |session| session.renewal_interval().min(TOKEN_CHECK));
        let mut due = Instant::now() + interval;
        loop {
            let left = expiry
                .map_or(interval, |expiry| expiry.duration_since(SystemTime::now()).unwrap_or_default().min(interval));
            let notice = tokio::select! {
                () = gateway.closing.cancelled() => return Ok(()),
                () = self.outlet.closed() => return Ok(()),
                Some(change) = async { Some(changes.as_mut()?.next().await) } => match change {
                    Some(_) => None,
                    // Another stream of the session has taken this one's place.
                    None => return Ok(()),
                },
                notice = next_notice(&mut self.watches) => Some(notice),
                _ = published.changed() => None,
                () = tokio::time::sleep_until(due.min(Instant::now() + left)) => None,
            };
            if expiry.is_some_and(|expiry| SystemTime::now() >= expiry) {
                return Ok(());
            }
            match notice {
                Some(notice) => Box::pin(self.pass_on(notice)).await,
                None if Box::pin(self.catch_up(false)).await => due = Instant::now() + interval,
                None => return Ok(()),
            }
        }
    }

    /// Takes in what has changed of the server, the token and the session. Returns whether to go on.
    async fn catch_up(&mut self, is_first: bool) -> bool {
        let gateway = self.exchange.gateway.clone();
        let current = gateway
            .snapshot
            .load()
            .servers
            .get(&self.exchange.server.profile.id)
            .and_then(|entry| entry.server.clone());
        let Some(server) = current else { return false };
        let is_admitted = match (&server.profile.guard, &self.exchange.caller) {
            (Some(guard), Some(caller)) if caller.bearer_token().is_some() => guard
                .admit(caller.bearer_token().unwrap_or_default(), &gateway.tokens)
                .await
                .err()
                .is_none_or(|rejection| rejection.check == Check::Provider),
            (guard, caller) => guard.is_some() == caller.is_some(),
        };
        let has_other_rules = !Arc::ptr_eq(&server.profile, &self.exchange.server.profile);
        let mut has_other_upstreams = is_first || has_other_rules;
        let has_other_tools = !Arc::ptr_eq(&server, &std::mem::replace(&mut self.exchange.server, server.clone()));
        if let Some(own) = self.session() {
            if own.is_configured() && server.profile.sessions.is_none() {
                return false;
            }
            match own.renewed(&gateway.store).await {
                Ok(session) if session.stream() != own.stream() => return false,
                Ok(session) => {
                    let is_on = session.revision().is_some();
                    let offered = if is_on { self.exchange.offered().await } else { Offered::default() };
                    let uris = session.subscriptions().map(str::to_owned).collect();
                    let wanted = Wanted { tools: is_on, prompts: offered.prompts, resources: offered.resources, uris };
                    has_other_upstreams |= std::mem::replace(&mut self.wanted, wanted) != self.wanted;
                }
                Err(error) if error.0.status == StatusCode::NOT_FOUND => return false,
                Err(_) => {}
            }
        }
        if is_admitted && has_other_upstreams && self.wanted != Wanted::default() {
            let watch = |(_, relay): (_, &Arc<dyn toolgate_core::Handler>)| {
                let (relay, caller, uris) = (relay.clone(), self.exchange.caller.clone(), self.wanted.uris.clone());
                async move { relay.subscribe(caller.as_ref(), uris).await }
            };
            self.watches =
                join_all(server.changing().map(watch).collect::<Vec<_>>()).await.into_iter().flatten().collect();
        }
        if is_admitted && (has_other_tools || is_first) {
            self.compare_tools(is_first).await;
        }
        if is_admitted && has_other_rules && !is_first {
            self.tell_of(ListKind::Prompts).await;
            self.tell_of(ListKind::Resources).await;
        }
        is_admitted
    }

    /// A change that this caller cannot see is none of theirs.
    async fn compare_tools(&mut self, is_first: bool) {
        let server = self.exchange.with_fresh_tools(None).await;
        let fingerprint = listing::fingerprint(&server, self.exchange.caller.as_deref());
        if std::mem::replace(&mut self.fingerprint, fingerprint) != fingerprint && self.wanted.tools && !is_first {
            self.send(ListKind::Tools.change_notice(), json!({})).await;
        }
    }

    async fn tell_of(&mut self, kind: ListKind) {
        let is_wanted = match kind {
            ListKind::Tools => return self.compare_tools(false).await,
            ListKind::Prompts => self.wanted.prompts && self.exchange.grants(Feature::Prompts, None),
            ListKind::Resources => self.wanted.resources && self.exchange.grants(Feature::Resources, None),
            // They have the notice of resources.
            ListKind::Templates => false,
        };
        if is_wanted {
            self.send(kind.change_notice(), json!({})).await;
        }
    }

    async fn tell_of_update(&self, uri: &str) {
        if self.exchange.grants(Feature::Resources, Some(uri)) {
            self.send("notifications/resources/updated", json!({"uri": uri})).await;
        }
    }

    async fn pass_on(&mut self, notice: Notice) {
        match notice {
            Notice::ListChanged(kind) => self.tell_of(kind).await,
            Notice::Missed => {
                for kind in ListKind::ALL {
                    self.tell_of(kind).await;
                }
                for uri in &self.wanted.uris {
                    self.tell_of_update(uri).await;
                }
            }
            Notice::Updated(params) => {
                // An update may be of something inside what was subscribed to.
                let is_within = |uri: &str, own: &String| {
                    uri.strip_prefix(own.trim_end_matches('/')).is_some_and(|it| it.is_empty() || it.starts_with('/'))
                };
                let uri = params["uri"].as_str().filter(|uri| self.wanted.uris.iter().any(|own| is_within(uri, own)));
                if let Some(uri) = uri {
                    self.tell_of_update(uri).await;
                }
            }
        }
    }

    async fn send(&self, method: &str, mut params: Value) {
        if let Some(id) = &self.subscription {
            params["_meta"] = json!({SUBSCRIPTION_ID: id});
        }
        let _ = self.outlet.send(notification(method, params)).await;
    }
}

fn too_many_streams() -> RpcError {
    RpcError::http(StatusCode::TOO_MANY_REQUESTS, "This server has too many open streams").retry_after(30)
}

async fn next_notice(watches: &mut [Box<dyn Subscription>]) -> Notice {
    if watches.is_empty() {
        return std::future::pending().await;
    }
    select_all(watches.iter_mut().map(|watch| Box::pin(watch.next()))).await.0
}
