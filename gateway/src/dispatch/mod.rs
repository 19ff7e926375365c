//! Answering the requests of an authenticated caller, whichever transport they came by.

mod call;
mod confirm;
mod decide;
mod explain;
mod listing;
mod notices;
mod peer;
mod relay;
mod rounds;
pub mod search;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use explain::{Decision, Question};
use http::HeaderMap;
pub use peer::{Outlet, outlet};
use relay::Offered;
use serde_json::json;
use toolgate_core::Caller;
use toolgate_core::lists::ListKind;
use toolgate_core::requester::log_rank;

use crate::mcp::session::{Session, Topic};
use crate::mcp::{Answer, Incoming, Message, Method, Payload, Request, ResultWriter, Revision, RpcError, mirror};
use crate::policy::Feature;
use crate::state::{Gateway, Server, Settings};
use crate::telemetry::{CallRecord, Outcome};

/// One message or batch, with the state that it is answered from, start to end.
#[derive(Clone)]
pub struct Exchange {
    pub gateway: Arc<Gateway>,
    pub settings: Arc<Settings>,
    pub server: Arc<Server>,
    /// `None` on an anonymous server.
    pub caller: Option<Arc<Caller>>,
    /// `None` where the transport has no headers to mirror.
    pub headers: Option<HeaderMap>,
    /// The revision of a request that does not state its own.
    pub legacy: Option<Revision>,
    pub session: Option<Session>,
    /// `None` where the client can be sent nothing but the answer.
    pub outlet: Option<Outlet>,
    pub started: Instant,
}

impl Exchange {
    /// For a modern request, until the transport says more.
    pub fn new(
        gateway: Arc<Gateway>,
        settings: Arc<Settings>,
        server: Arc<Server>,
        caller: Option<Arc<Caller>>,
    ) -> Self {
        Self {
            gateway,
            settings,
            server,
            caller,
            headers: None,
            legacy: None,
            session: None,
            outlet: None,
            started: Instant::now(),
        }
    }

    /// `None` for what has no answer.
    pub async fn respond(&self, incoming: Incoming) -> Option<Answer> {
        match incoming {
            Incoming::One(message) => self.answer(message).await,
            Incoming::Batch(messages) => Box::pin(self.answer_batch(messages)).await,
        }
    }

    async fn answer(&self, message: Message) -> Option<Answer> {
        if !matches!(&message, Message::Request(request) if request.id.is_some()) {
            self.record_refused(std::slice::from_ref(&message), Outcome::Invalid);
        }
        let mut request = match (message, &self.session) {
            (Message::Request(request), None) if request.id.is_some() => request,
            (Message::Invalid(request, error), _) => return Some(Answer::error(request.id.as_ref(), error)),
            (message, Some(session)) => return Box::pin(self.answer_in_session(message, session)).await,
            // Without a session, the id in a cancellation or a response could be any client's.
            (Message::Request(_), None) => return None,
            (Message::Response(..), None) => {
                return self
                    .legacy
                    .is_none()
                    .then(|| Answer::error(None, RpcError::invalid_request("A response is not a request")));
            }
        };
        Some(self.answer_request(&mut request).await)
    }

    async fn answer_in_session(&self, message: Message, session: &Session) -> Option<Answer> {
        let store = &self.gateway.store;
        match message {
            Message::Request(mut request) if request.id.is_some() => {
                let mut cancellation =
                    session.mailbox(store, Topic::Cancellation(request.id.as_deref().unwrap_or_default()));
                tokio::select! {
                    biased;
                    Some(_) = cancellation.next() => {}
                    answer = self.answer_request(&mut request) => return Some(answer),
                }
            }
            Message::Request(notice) if notice.method.as_str() == "notifications/cancelled" => {
                session.post(store, Topic::Cancellation(notice.raw_param("requestId")), bytes::Bytes::new()).await;
            }
            Message::Response(Some(id), text) => session.post(store, Topic::Answer(&id), text).await,
            _ => {}
        }
        None
    }

    async fn answer_request(&self, request: &mut Request) -> Answer {
        let revision = mirror::revision_of(request, self.legacy, self.headers.as_ref());
        let answer = match (&request.method, revision) {
            (Method::CallTool, revision) => self.call_tool(request, revision).await,
            // Boxed, so that a call's future does not have to have room for all the others.
            (_, Ok(revision)) => Box::pin(self.answer_other(request, revision)).await,
            (_, Err(error)) => Err(error),
        };
        answer.unwrap_or_else(|error| Answer::error(request.id.as_ref(), error))
    }

    /// A batch of 2025-03-26. Each element is authorized and limited by itself.
    async fn answer_batch(&self, messages: Vec<Message>) -> Option<Answer> {
        if self.legacy.is_none_or(|revision| revision > Revision::V2025_03_26) {
            self.record_refused(&messages, Outcome::Invalid);
            return Some(Answer::error(None, RpcError::invalid_request("Only revision 2025-03-26 has batches")));
        }
        let mut payload = Payload::default();
        for message in messages {
            let refuse = |request, why: &str| Message::Invalid(request, RpcError::invalid_request(why));
            let message = match message {
                Message::Request(notification) if notification.id.is_none() => Message::Request(notification),
                Message::Request(request) if request.method == Method::Initialize || request.meta.version.is_some() => {
                    refuse(request, "This request cannot be part of a batch")
                }
                Message::Request(request) if payload.len() > 4 * self.settings.limits.upstream_reply.0 => {
                    refuse(request, "The batch's replies are too large already; send this request by itself")
                }
                other => other,
            };
            if let Some(answer) = self.answer(message).await {
                payload.raw(if payload.is_empty() { "[" } else { "," }).append(answer.payload);
            }
        }
        (!payload.is_empty()).then(|| {
            payload.raw("]");
            Answer { status: http::StatusCode::OK, header: None, payload }
        })
    }

    async fn answer_other(&self, request: &mut Request, revision: Revision) -> Result<Answer, RpcError> {
        let (store, session) = (&self.gateway.store, self.session.as_ref());
        let result = ResultWriter::new(request.id.as_ref(), revision);
        let result = match (request.method.as_str(), revision.is_modern(), session) {
            ("tools/list", ..) => self.list_tools(request, result, revision).await?,
            ("server/discover", true, _) => {
                let result = result.with("supportedVersions", &json!(Revision::ALL.map(Revision::as_str)));
                let offered = Box::pin(self.offered()).await;
                let ttl = if offered.is_uncertain { Duration::ZERO } else { Duration::MAX };
                self.introduce(result, offered, revision).cacheable_for(ttl, self.caller.is_some())
            }
            ("initialize", false, _) => {
                if let Some(session) = session {
                    session.initialize(store, revision, &request.param("capabilities")).await?;
                }
                let result = result.with("protocolVersion", &json!(revision.as_str()));
                self.introduce(result, Box::pin(self.offered()).await, revision).with_server_info()
            }
            ("ping", false, _) => result,
            ("logging/setLevel", false, _) => {
                let level = request.param("level");
                let level = level.as_str().filter(|level| log_rank(level).is_some());
                let level = level.ok_or_else(|| RpcError::invalid_params("`level` is not a log level"))?;
                if let Some(session) = session {
                    session.set_log_level(store, level).await?;
                }
                result
            }
            (method @ ("resources/subscribe" | "resources/unsubscribe"), false, Some(session))
                if self.grants(Feature::Resources, None) =>
            {
                let uri = request.param("uri");
                let uri = uri.as_str().filter(|uri| self.grants(Feature::Resources, Some(uri)));
                session
                    .set_subscribed(
                        store,
                        uri.ok_or_else(|| RpcError::invalid_params("Resource not found"))?,
                        method == "resources/subscribe",
                    )
                    .await?;
                result
            }
            ("subscriptions/listen", true, _) => return Box::pin(self.listen(request, revision)).await,
            ("prompts/get" | "resources/read" | "completion/complete", ..) => {
                return Box::pin(self.relay(request, revision)).await;
            }
            (method, ..) => match ListKind::ALL.into_iter().find(|kind| kind.method() == method) {
                Some(kind) => return Box::pin(self.list_relayed(kind, request, revision)).await,
                None => return Err(RpcError::unknown_method(method, revision)),
            },
        };
        Ok(result.complete())
    }

    fn introduce(&self, result: ResultWriter, offered: Offered, revision: Revision) -> ResultWriter {
        let can_be_told = revision.is_modern() || self.session.is_some();
        let list = || if can_be_told { json!({"listChanged": true}) } else { json!({}) };
        let mut resources = list();
        if can_be_told && offered.subscriptions {
            resources["subscribe"] = true.into();
        }
        let all = [
            ("tools", true, list()),
            ("prompts", offered.prompts, list()),
            ("resources", offered.resources, resources),
            ("completions", offered.completions, json!({})),
            ("logging", self.server.may_stream(), json!({})),
        ];
        let result = result.with(
            "capabilities",
            &all.into_iter().filter(|(_, is_on, _)| *is_on).map(|(name, _, it)| (name, it)).collect(),
        );
        match &self.server.profile.instructions {
            Some(instructions) => result.with("instructions", &json!(instructions)),
            None => result,
        }
    }

    /// Audits the calls among messages that are refused without being looked at.
    pub fn record_refused(&self, messages: &[Message], outcome: Outcome) {
        for message in messages {
            if let Message::Request(request) | Message::Invalid(request, _) = message
                && request.method == Method::CallTool
            {
                self.record(request.name.as_deref()).outcome = outcome;
            }
        }
    }

    pub fn record<'a>(&'a self, tool: Option<&'a str>) -> CallRecord<'a> {
        let profile = &self.server.profile;
        CallRecord::begin(
            &self.gateway.telemetry,
            &profile.stats,
            &profile.id,
            tool,
            self.caller.as_deref(),
            self.started,
        )
    }
}
