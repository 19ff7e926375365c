//! Answering the requests of an authenticated caller, whichever transport they came by.

mod call;
mod confirm;
mod decide;
mod explain;
mod listing;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use arc_swap::ArcSwap;
pub use explain::{Decision, Question};
use http::HeaderMap;
pub use listing::Listings;
use serde_json::json;
use tokio::sync::watch;
use tokio_util::task::TaskTracker;
use toolgate_handlers::Caller;

use crate::auth::VerifiedTokens;
use crate::mcp::{Answer, Message, Method, Payload, Request, ResultWriter, Revision, RpcError, mirror};
use crate::snapshot::{Server, Settings, Snapshot};
use crate::store::Store;
use crate::telemetry::{CallRecord, Telemetry};

/// What lasts as long as the process.
pub struct Gateway {
    pub snapshot: ArcSwap<Snapshot>,
    /// Tells of each new snapshot.
    pub published: watch::Sender<()>,
    pub tokens: VerifiedTokens,
    pub listings: Listings,
    pub store: Store,
    pub telemetry: Telemetry,
    /// Every source has been tried.
    pub has_loaded: AtomicBool,
    pub is_draining: AtomicBool,
    /// The work that a shutdown waits for.
    pub tasks: TaskTracker,
}

impl Gateway {
    pub fn new(snapshot: Snapshot, store: Store, telemetry: Telemetry) -> Arc<Self> {
        Arc::new(Self {
            snapshot: ArcSwap::from_pointee(snapshot),
            published: watch::Sender::new(()),
            tokens: VerifiedTokens::default(),
            listings: Listings::default(),
            store,
            telemetry,
            has_loaded: false.into(),
            is_draining: false.into(),
            tasks: TaskTracker::new(),
        })
    }
}

/// One message or batch, with the state that it is answered from, start to end.
pub struct Exchange {
    pub gateway: Arc<Gateway>,
    pub settings: Arc<Settings>,
    pub server: Arc<Server>,
    /// `None` on an anonymous server.
    pub caller: Option<Arc<Caller>>,
    /// `None` where the transport has no headers.
    pub headers: Option<HeaderMap>,
    /// The revision of a request that does not state its own.
    pub legacy: Option<Revision>,
    pub started: Instant,
}

impl Exchange {
    /// `None` for a message that has no answer.
    pub async fn answer(&self, message: Message) -> Option<Answer> {
        let mut request = match message {
            Message::Request(request) if request.id.is_some() => request,
            // Without a session, the id in a cancellation could be any client's.
            Message::Request(_) => return None,
            Message::Response if self.legacy.is_some() => return None,
            Message::Response => {
                return Some(Answer::error(None, RpcError::invalid_request("A response is not a request")));
            }
            Message::Invalid(id, error) => return Some(Answer::error(id.as_ref(), error)),
        };
        let revision = mirror::revision_of(&request, self.legacy, self.headers.as_ref());
        let answer = match request.method {
            Method::CallTool => self.call_tool(&mut request, revision).await,
            _ => revision.and_then(|revision| self.answer_at_once(&request, revision)),
        };
        Some(answer.unwrap_or_else(|error| Answer::error(request.id.as_ref(), error)))
    }

    /// A batch of 2025-03-26. Each element is authorized and limited by itself.
    pub async fn answer_batch(&self, messages: Vec<Message>) -> Option<Answer> {
        if self.legacy.is_none_or(|revision| revision > Revision::V2025_03_26) {
            return Some(Answer::error(None, RpcError::invalid_request("Only revision 2025-03-26 has batches")));
        }
        let mut payload = Payload::default();
        for message in messages {
            let refusal = match &message {
                Message::Request(request) if request.method == Method::Initialize || request.meta.version.is_some() => {
                    Some((request.id.clone(), "This request cannot be part of a batch"))
                }
                Message::Request(request) if payload.len() > 4 * self.settings.limits.upstream_reply.0 => {
                    Some((request.id.clone(), "The batch's replies are too large already; send this request by itself"))
                }
                _ => None,
            };
            let message = refusal.map_or(message, |(id, why)| Message::Invalid(id, RpcError::invalid_request(why)));
            if let Some(answer) = self.answer(message).await {
                payload.raw(if payload.is_empty() { "[" } else { "," }).append(answer.payload);
            }
        }
        (!payload.is_empty()).then(|| {
            payload.raw("]");
            Answer { status: http::StatusCode::OK, header: None, payload }
        })
    }

    fn answer_at_once(&self, request: &Request, revision: Revision) -> Result<Answer, RpcError> {
        let result = ResultWriter::new(request.id.as_ref(), revision);
        let result = match (&request.method, revision.is_modern()) {
            (Method::ListTools, _) => self.list_tools(request, result, revision)?,
            (Method::Discover, true) => {
                let result = result.with("supportedVersions", &json!(Revision::ALL.map(Revision::as_str)));
                self.introduce(result).cacheable(self.caller.is_some())
            }
            (Method::Initialize, false) => {
                self.introduce(result.with("protocolVersion", &json!(revision.as_str()))).with_server_info()
            }
            (Method::Other(name), false) if name == "ping" || name == "logging/setLevel" => result,
            (method, _) => return Err(RpcError::unknown_method(method.as_str(), revision)),
        };
        Ok(result.complete())
    }

    fn introduce(&self, result: ResultWriter) -> ResultWriter {
        let result = result.with("capabilities", &json!({"tools": {}}));
        match &self.server.profile.instructions {
            Some(instructions) => result.with("instructions", &json!(instructions)),
            None => result,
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
