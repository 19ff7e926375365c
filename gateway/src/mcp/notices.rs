//! Telling a client that is listening of changes, for as long as its token is valid.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures_util::future::{join_all, select_all};
use http::StatusCode;
use serde_json::{Map, Value, json};
use tokio::time::Instant;
use toolgate_core::lists::{ListKind, Notice, Subscription};
use toolgate_core::{Revision, json};

use super::client_channel::Outlet;
use super::envelope::Request;
use super::error::RpcError;
use super::exchange::Exchange;
use super::listing;
use super::relay::{grants, offered, offered_within};
use super::render::{Answer, ResultWriter};
use super::session::{Session, SessionError, SessionKind, Topic, check_subscriptions};
use crate::call::{CallContext, filter};
use crate::identity::Check;
use crate::policy::Feature;
use crate::redact::SUBSCRIPTION_ID;
use crate::state::Server;

/// A token can also end early, when its key is withdrawn or it is revoked.
const TOKEN_CHECK_INTERVAL: Duration = Duration::from_secs(15);
/// The acknowledgement of `subscriptions/listen` waits no longer than this for the sources.
const ACKNOWLEDGEMENT_WAIT: Duration = Duration::from_millis(500);
const ROOM_CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// What a client wants to be told of.
#[derive(Default, PartialEq)]
struct Wanted {
    tools: bool,
    prompts: bool,
    resources: bool,
    uris: Vec<String>,
}

enum Audience {
    /// A modern client's `subscriptions/listen`, by the id of that request.
    Request { id: Value, acknowledge_by: Instant },
    /// An older client, whose session says what it wants.
    Session(Session),
}

/// One open stream of notices. It follows its server through reloads.
struct Listener {
    context: CallContext,
    outlet: Outlet,
    audience: Audience,
    wanted: Wanted,
    subscriptions: Vec<Box<dyn Subscription>>,
    /// That of the tools which the client last knew. `None` until the stream has begun.
    fingerprint: Option<u64>,
}

/// About what a stream holds while it waits.
const IDLE_STREAM_BYTES: usize = 13 * 1024;

/// The stream is to end.
struct Ended;

/// `subscriptions/listen`. It returns when the stream is to end.
pub(super) async fn listen(exchange: &Exchange, request: &Request, revision: Revision) -> Result<Answer, RpcError> {
    let Some(outlet) = &exchange.outlet else {
        return Err(RpcError::http(StatusCode::NOT_ACCEPTABLE, "To listen, the client must accept text/event-stream"));
    };
    let acknowledge_by = Instant::now() + ACKNOWLEDGEMENT_WAIT;
    let wanted = Box::pin(granted_part(&exchange.context, request.param("notifications"))).await?;
    let id: Value = request.id.as_ref().and_then(|id| serde_json::from_slice(id).ok()).unwrap_or_default();
    let audience = Audience::Request { id: id.clone(), acknowledge_by };
    Listener::new(&exchange.context, outlet.clone(), audience, wanted).run().await?;
    // Without a stream of its own to close, the client has to be told.
    if exchange.headers.is_none() {
        outlet.send_cancellation(json!({"requestId": id, "_meta": {SUBSCRIPTION_ID: id}})).await;
    }
    let mut result = ResultWriter::new(request.id.as_ref(), revision);
    result.relayed_member("_meta", &(&json!({SUBSCRIPTION_ID: id})).into());
    Ok(result.complete())
}

/// The notices of an older client's session. It returns when the stream is to end.
pub async fn notify_session(context: &CallContext, session: Session, outlet: Outlet) -> Result<(), RpcError> {
    Listener::new(context, outlet, Audience::Session(session), Wanted::default()).run().await
}

/// For refusing a stream while its status can still say so.
pub fn check_room_for_stream(context: &CallContext) -> Result<(), RpcError> {
    match context.server.profile.stats.stream_slots.take(context.settings.limits.open_streams, context.caller()) {
        Some(_slot) => Ok(()),
        None => Err(too_many_streams()),
    }
}

fn too_many_streams() -> RpcError {
    RpcError::http(StatusCode::TOO_MANY_REQUESTS, "This server has too many open streams")
        .retry_after(Duration::from_secs(30))
}

/// Of the notifications that a client asks for, those that the server has for this caller.
async fn granted_part(context: &CallContext, asked: Value) -> Result<Wanted, RpcError> {
    if !asked.is_object() {
        return Err(RpcError::invalid_params("`notifications` must be an object"));
    }
    let asked_uris = || json::strings(&asked["resourceSubscriptions"]);
    check_subscriptions(asked_uris())?;
    let mut offered = offered_within(context, ACKNOWLEDGEMENT_WAIT).await;
    if offered.is_uncertain {
        // The stream outlasts a source's delay, so it is open to what the source may turn out to have.
        offered.prompts = grants(context, Feature::Prompts, None);
        offered.resources = grants(context, Feature::Resources, None);
        offered.subscriptions = offered.resources;
    }
    let uris = asked_uris().filter(|uri| offered.subscriptions && grants(context, Feature::Resources, Some(uri)));
    Ok(Wanted {
        tools: asked["toolsListChanged"] == true,
        prompts: asked["promptsListChanged"] == true && offered.prompts,
        resources: asked["resourcesListChanged"] == true && offered.resources,
        uris: uris.map(str::to_owned).collect(),
    })
}

impl Wanted {
    fn acknowledgement(&self) -> Value {
        let mut notifications = Map::new();
        let lists = [
            ("toolsListChanged", self.tools),
            ("promptsListChanged", self.prompts),
            ("resourcesListChanged", self.resources),
        ];
        for (key, is_wanted) in lists {
            if is_wanted {
                notifications.insert(key.into(), true.into());
            }
        }
        if !self.uris.is_empty() {
            notifications.insert("resourceSubscriptions".into(), json!(self.uris));
        }
        json!({"notifications": notifications})
    }

    /// An update may be of something inside what was subscribed to.
    fn covers(&self, uri: &str) -> bool {
        let mut rests = self.uris.iter().filter_map(|subscribed| uri.strip_prefix(subscribed.trim_end_matches('/')));
        rests.any(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

impl Listener {
    // A listener and its larger futures are boxed, so that an idle one takes little memory.
    fn new(context: &CallContext, outlet: Outlet, audience: Audience, wanted: Wanted) -> Box<Self> {
        Box::new(Self {
            context: context.clone(),
            outlet,
            audience,
            wanted,
            subscriptions: Vec::new(),
            fingerprint: None,
        })
    }

    async fn run(mut self: Box<Self>) -> Result<(), RpcError> {
        let stats = self.context.server.profile.stats.clone();
        let limit = self.context.settings.limits.open_streams;
        let _slot = stats.stream_slots.take(limit, self.context.caller()).ok_or_else(too_many_streams)?;
        if let Some(reservation) = &self.context.reservation {
            reservation.shrink_to(IDLE_STREAM_BYTES);
        }
        let (directory, caller) = (self.context.settings.directory.clone(), self.context.caller.clone());
        // A caller is stopped also while the stream waits for a source or for its reader.
        tokio::select! {
            biased;
            _ = directory.stopped(caller.as_deref()) => Ok(()),
            Err(Ended) = self.pass_notices_on() => Ok(()),
        }
    }

    async fn pass_notices_on(&mut self) -> Result<std::convert::Infallible, Ended> {
        let gateway = self.context.gateway.clone();
        let mut snapshots = gateway.published.subscribe();
        let mut session_changes = None;
        let mut check_interval = TOKEN_CHECK_INTERVAL;
        if let Audience::Session(session) = &self.audience {
            session_changes = Some(session.subscribe(Topic::Change));
            check_interval = check_interval.min(session.renewal_interval());
        }
        Box::pin(self.begin()).await?;
        let mut next_check = Instant::now() + check_interval;
        loop {
            let token_ends = Instant::now() + self.token_time_left().min(check_interval);
            let notice = tokio::select! {
                () = gateway.closing.cancelled() => return Err(Ended),
                () = self.outlet.closed() => return Err(Ended),
                Some(change) = async { Some(session_changes.as_mut()?.next().await) } => match change {
                    Some(_) => None,
                    // Another stream of the session has taken this one's place.
                    None => return Err(Ended),
                },
                notice = next_notice(&mut self.subscriptions) => Some(notice),
                _ = snapshots.changed() => None,
                () = tokio::time::sleep_until(next_check.min(token_ends)) => None,
            };
            if self.token_time_left().is_zero() {
                return Err(Ended);
            }
            if let Some(notice) = notice {
                Box::pin(self.pass_on(notice)).await;
            } else {
                Box::pin(self.catch_up()).await?;
                next_check = Instant::now() + check_interval;
            }
        }
    }

    /// Subscribes to the sources, and acknowledges a modern client's request. If a source is slow, the acknowledgement
    /// does not wait for it, and the client is told afterwards of what it may have missed meanwhile.
    async fn begin(&mut self) -> Result<(), Ended> {
        let Audience::Request { id, acknowledge_by } = &self.audience else { return self.catch_up().await };
        let (context, outlet, deadline) = (self.context.clone(), self.outlet.clone(), *acknowledge_by);
        let mut acknowledgement = self.wanted.acknowledgement();
        acknowledgement["_meta"] = json!({SUBSCRIPTION_ID: id});
        let acknowledge = send(&context, &outlet, "notifications/subscriptions/acknowledged", acknowledgement);

        let mut catching_up = Box::pin(self.catch_up());
        if let Ok(outcome) = tokio::time::timeout_at(deadline, &mut catching_up).await {
            outcome?;
            acknowledge.await;
            return Ok(());
        }
        let acknowledge_early = async {
            let server = context.server_as_listed().await;
            let known = listing::fingerprint(&server, context.caller());
            acknowledge.await;
            known
        };
        let (outcome, known) = tokio::join!(catching_up, acknowledge_early);
        outcome?;
        self.fingerprint = Some(known);
        self.pass_on(Notice::Missed).await;
        Ok(())
    }

    fn token_time_left(&self) -> Duration {
        let expiry =
            self.context.caller().and_then(|caller| UNIX_EPOCH.checked_add(Duration::from_secs(caller.expires_at)));
        expiry.map_or(Duration::MAX, |expiry| expiry.duration_since(SystemTime::now()).unwrap_or_default())
    }

    /// Takes in what has changed of the server, the token and the session.
    async fn catch_up(&mut self) -> Result<(), Ended> {
        let is_first = self.fingerprint.is_none();
        let snapshot = self.context.gateway.snapshot.load_full();
        let server = snapshot
            .servers
            .get(&self.context.server.profile.id)
            .and_then(|entry| entry.server.clone())
            .ok_or(Ended)?;
        drop(snapshot);
        if !self.is_admitted_by(&server).await {
            return Err(Ended);
        }
        let has_other_rules = !server.has_rules_of(&self.context.server);
        let has_other_tools = !Arc::ptr_eq(&server, &self.context.server);
        self.context.server = server;
        let wants_other_things = self.follow_session().await?;

        if (is_first || has_other_rules || wants_other_things) && self.wanted != Wanted::default() {
            self.subscribe_to_sources().await;
        }
        if is_first || has_other_tools {
            self.compare_tools().await;
        }
        if has_other_rules && !is_first {
            self.announce(ListKind::Prompts).await;
            self.announce(ListKind::Resources).await;
        }
        Ok(())
    }

    async fn is_admitted_by(&self, server: &Server) -> bool {
        match (&server.profile.guard, self.context.caller()) {
            (Some(guard), Some(caller)) => {
                let Some(token) = caller.presented_token() else { return true };
                match guard.admit(token, &self.context.gateway.tokens).await {
                    Ok(_) => true,
                    // An issuer's outage says nothing against the token.
                    Err(rejection) => rejection.check == Check::IssuerReachable,
                }
            }
            (None, None) => true,
            _ => false,
        }
    }

    /// Renews the session, and returns whether what it wants has changed.
    async fn follow_session(&mut self) -> Result<bool, Ended> {
        let Audience::Session(own) = &self.audience else { return Ok(false) };
        if own.kind() == SessionKind::Configured && self.context.server.profile.sessions.is_none() {
            return Err(Ended);
        }
        let session = match own.renewed().await {
            Ok(session) if session.stream_id() == own.stream_id() => session,
            Ok(_) | Err(SessionError::Ended) => return Err(Ended),
            // The store may be back by the next check.
            Err(_) => return Ok(false),
        };
        let mut wanted = Wanted { uris: session.subscriptions().map(str::to_owned).collect(), ..Wanted::default() };
        let is_initialized = session.revision().is_some();
        if is_initialized {
            let offered = offered(&self.context).await;
            wanted.tools = true;
            wanted.prompts = offered.prompts;
            wanted.resources = offered.resources;
        }
        let has_changed = wanted != self.wanted;
        self.wanted = wanted;
        Ok(has_changed)
    }

    async fn subscribe_to_sources(&mut self) {
        let mut subscribing = Vec::new();
        for source in &self.context.server.sources {
            subscribing.push(source.handler.subscribe(self.context.caller.as_ref(), self.wanted.uris.clone()));
        }
        self.subscriptions = join_all(subscribing).await.into_iter().flatten().collect();
    }

    /// Only a change that this caller can see is announced.
    async fn compare_tools(&mut self) {
        let server = self.context.server_listed_afresh().await;
        let fingerprint = listing::fingerprint(&server, self.context.caller());
        let before = self.fingerprint.replace(fingerprint);
        if self.wanted.tools && before.is_some_and(|before| before != fingerprint) {
            self.send(ListKind::Tools.change_notice(), json!({})).await;
        }
    }

    async fn announce(&mut self, kind: ListKind) {
        let is_wanted = match kind {
            ListKind::Tools => return self.compare_tools().await,
            ListKind::Prompts => self.wanted.prompts,
            ListKind::Resources => self.wanted.resources,
            // They share the notice of resources.
            ListKind::Templates => false,
        };
        if is_wanted {
            self.send(kind.change_notice(), json!({})).await;
        }
    }

    async fn pass_on(&mut self, notice: Notice) {
        match notice {
            Notice::ListChanged(kind) => self.announce(kind).await,
            Notice::Updated(params) => {
                if let Some(uri) = params["uri"].as_str().filter(|uri| self.wanted.covers(uri)) {
                    self.send("notifications/resources/updated", json!({"uri": uri})).await;
                }
            }
            Notice::Missed => {
                for kind in ListKind::ALL {
                    self.announce(kind).await;
                }
                for uri in &self.wanted.uris {
                    self.send("notifications/resources/updated", json!({"uri": uri})).await;
                }
            }
        }
    }

    async fn send(&self, method: &str, mut params: Value) {
        if let Audience::Request { id, .. } = &self.audience {
            params["_meta"] = json!({SUBSCRIPTION_ID: id});
        }
        send(&self.context, &self.outlet, method, params).await;
    }
}

/// A notice must not be lost, and is small, so it waits for room.
async fn send(context: &CallContext, outlet: &Outlet, method: &str, params: Value) {
    while let Some(notification) = filter::message(context, method, params.clone()).await
        && outlet.send_notification(notification).await.is_err()
        && !outlet.is_closed()
        && !context.gateway.closing.is_cancelled()
    {
        tokio::time::sleep(ROOM_CHECK_INTERVAL).await;
    }
}

async fn next_notice(subscriptions: &mut [Box<dyn Subscription>]) -> Notice {
    if subscriptions.is_empty() {
        return std::future::pending().await;
    }
    let (notice, ..) = select_all(subscriptions.iter_mut().map(|subscription| subscription.next())).await;
    notice
}
