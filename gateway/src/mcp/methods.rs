//! Answering the messages of an authenticated caller, whichever transport they came by.

use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;
use serde_json::{Map, json};
use toolgate_core::lists::ListKind;
use toolgate_core::memory::Reservation;
use toolgate_core::requester::log_rank;
use toolgate_core::{Revision, apps};

use super::envelope::{Incoming, Message, Method, Request};
use super::error::RpcError;
use super::exchange::Exchange;
use super::payload::Payload;
use super::relay::{self, Offered};
use super::render::{Answer, CacheScope, ResultWriter};
use super::reserve::{Asked, within_reservation};
use super::session::{Session, Topic};
use super::{listing, mirror, notices, tasks, tools};
use crate::call::{Filtered, Instructions, filter, reserve_tree};
use crate::policy::Feature;
use crate::telemetry::Outcome;

/// A batch takes no more requests once its answers are so many times the largest reply of an upstream.
const MAX_REPLIES_IN_BATCH: usize = 4;

// Futures of all but a plain call are boxed here, so that its own does not need room for them.

/// `None` for what has no answer.
pub async fn respond(exchange: &Exchange, incoming: Incoming) -> Option<Answer> {
    let asked = Asked::of(&incoming);
    let reservation = &exchange.context.reservation;
    let answer = match incoming {
        Incoming::One(message) => Reservation::scope(reservation.clone(), answer(exchange, message)).await?,
        Incoming::Batch(messages) => {
            Reservation::scope(reservation.clone(), Box::pin(answer_batch(exchange, messages))).await?
        }
    };
    match reservation {
        Some(reservation) => Some(within_reservation(answer, &asked, reservation)),
        None => Some(answer),
    }
}

async fn answer(exchange: &Exchange, message: Message) -> Option<Answer> {
    let mut request = match message {
        Message::Request(request) if request.id.is_some() => request,
        other => return Box::pin(take_in(exchange, other)).await,
    };
    if let Err(error) = reserve_tree(&exchange.context, request.envelope_nodes).await {
        let answer = tools::answer_error(exchange, &request, error.into());
        exchange.record_refused(&[Message::Request(request)], Outcome::Overloaded);
        return Some(answer);
    }
    match &exchange.session {
        Some(session) => Box::pin(answer_unless_cancelled(exchange, &mut request, session)).await,
        None => Some(answer_request(exchange, &mut request).await),
    }
}

/// A notification, a client's response, or what could not be read as a message.
async fn take_in(exchange: &Exchange, message: Message) -> Option<Answer> {
    let outcome = match &message {
        Message::Invalid(_, error) if error.is_overload() => Outcome::Overloaded,
        _ => Outcome::Invalid,
    };
    exchange.record_refused(std::slice::from_ref(&message), outcome);
    match (message, &exchange.session) {
        (Message::Invalid(request, error), _) => return Some(tools::answer_error(exchange, &request, error)),
        (Message::Request(notification), Some(session))
            if notification.method.as_str() == "notifications/cancelled" =>
        {
            session.publish(Topic::Cancellation(notification.raw_param("requestId")), Bytes::new()).await;
        }
        (Message::Response { id: Some(id), text }, Some(session)) => session.publish(Topic::Answer(&id), text).await,
        (Message::Response { .. }, None) if exchange.legacy.is_none() => {
            return Some(Answer::error(None, RpcError::invalid_request("A response is not a request")));
        }
        // Without a session, the id in a cancellation or a response could be any client's.
        _ => {}
    }
    None
}

async fn answer_unless_cancelled(exchange: &Exchange, request: &mut Request, session: &Session) -> Option<Answer> {
    let mut cancellation = session.subscribe(Topic::Cancellation(request.id.as_deref().unwrap_or_default()));
    tokio::select! {
        biased;
        Some(_) = cancellation.next() => None,
        answer = answer_request(exchange, request) => Some(answer),
    }
}

async fn answer_request(exchange: &Exchange, request: &mut Request) -> Answer {
    let is_call = request.method == Method::CallTool;
    let answer = match mirror::revision_of(request, exchange.legacy, exchange.headers.as_ref()) {
        Ok(revision) if is_call && revision.is_modern() && tasks::is_declared_by(request) => {
            Box::pin(tasks::call_tool(exchange, request)).await
        }
        Ok(revision) if is_call => tools::call_tool(exchange, request, revision).await,
        Ok(revision) => Box::pin(answer_other_unless_stopped(exchange, request, revision)).await,
        Err(error) if is_call => Err(tools::refuse_call(exchange, request, error)),
        Err(error) => Err(error),
    };
    answer.unwrap_or_else(|error| tools::answer_error(exchange, request, error))
}

/// A batch of 2025-03-26. Each element is authorized and limited by itself.
async fn answer_batch(exchange: &Exchange, messages: Vec<Message>) -> Option<Answer> {
    if exchange.legacy.is_none_or(|revision| revision > Revision::V2025_03_26) {
        exchange.record_refused(&messages, Outcome::Invalid);
        return Some(Answer::error(None, RpcError::invalid_request("Only revision 2025-03-26 has batches")));
    }
    let max_bytes = MAX_REPLIES_IN_BATCH * exchange.context.settings.limits.upstream_reply.0;
    let mut payload = Payload::default();
    for message in messages {
        let message = match message {
            Message::Request(notification) if notification.id.is_none() => Message::Request(notification),
            Message::Request(request) if request.method == Method::Initialize || request.meta.version.is_some() => {
                Message::Invalid(request, RpcError::invalid_request("This request cannot be part of a batch"))
            }
            Message::Request(request) if payload.len() > max_bytes => {
                let error = "The batch's replies are too large already; send this request by itself";
                Message::Invalid(request, RpcError::invalid_request(error))
            }
            other => other,
        };
        if let Some(answer) = answer(exchange, message).await {
            payload.raw(if payload.is_empty() { "[" } else { "," }).append(answer.payload);
        }
    }
    if payload.is_empty() {
        return None;
    }
    payload.raw("]");
    Some(Answer { status: StatusCode::OK, header: None, payload })
}

async fn answer_other_unless_stopped(
    exchange: &Exchange,
    request: &Request,
    revision: Revision,
) -> Result<Answer, RpcError> {
    tokio::select! {
        biased;
        // A listener ends by itself, with the result that closes its stream.
        rejection = exchange.context.stopped(), if !request.is_listen() => Err(RpcError::stopped(&rejection)),
        answer = answer_other(exchange, request, revision) => answer,
    }
}

async fn answer_other(exchange: &Exchange, request: &Request, revision: Revision) -> Result<Answer, RpcError> {
    let is_modern = revision.is_modern();
    let empty = || ResultWriter::new(request.id.as_ref(), revision).complete();
    match request.method.as_str() {
        "tools/list" => listing::list_tools(exchange, request, revision).await,
        "server/discover" if is_modern => Ok(Box::pin(discover(exchange, request, revision)).await),
        "subscriptions/listen" if is_modern => Box::pin(notices::listen(exchange, request, revision)).await,
        "tasks/get" | "tasks/update" | "tasks/cancel" if is_modern => Box::pin(tasks::answer(exchange, request)).await,
        "initialize" if !is_modern => Box::pin(initialize(exchange, request, revision)).await,
        "ping" if !is_modern => Ok(empty()),
        "logging/setLevel" if !is_modern => Box::pin(set_log_level(exchange, request)).await.map(|()| empty()),
        "resources/subscribe" | "resources/unsubscribe" if !is_modern => {
            Box::pin(change_subscription(exchange, request, revision)).await.map(|()| empty())
        }
        "prompts/get" | "resources/read" | "completion/complete" => {
            Box::pin(relay::relay(exchange, request, revision)).await
        }
        method => match ListKind::ALL.into_iter().find(|kind| kind.method() == method) {
            Some(kind) => Box::pin(relay::list(exchange, kind, request, revision)).await,
            None => Err(RpcError::unknown_method(method, revision)),
        },
    }
}

async fn discover(exchange: &Exchange, request: &Request, revision: Revision) -> Answer {
    let (offered, instructions) =
        tokio::join!(relay::offered(&exchange.context), filter::instructions(&exchange.context));
    let versions = json!(Revision::ALL.map(Revision::as_str));
    let result = ResultWriter::new(request.id.as_ref(), revision).with("supportedVersions", &versions);
    let ttl = if offered.is_uncertain || instructions.get().is_uncertain { Duration::ZERO } else { Duration::MAX };
    let scope = CacheScope::of_caller(exchange.context.caller());
    describe_server(exchange, result, offered, instructions, revision).cacheable_for(ttl, scope).complete()
}

async fn initialize(exchange: &Exchange, request: &Request, revision: Revision) -> Result<Answer, RpcError> {
    if let Some(session) = &exchange.session {
        session.initialize(revision, &request.param("capabilities")).await?;
    }
    let (offered, instructions) =
        tokio::join!(relay::offered(&exchange.context), filter::instructions(&exchange.context));
    let result = ResultWriter::new(request.id.as_ref(), revision).with("protocolVersion", &json!(revision.as_str()));
    Ok(describe_server(exchange, result, offered, instructions, revision).with_server_info().complete())
}

/// Adds the server's capabilities and instructions.
fn describe_server(
    exchange: &Exchange,
    result: ResultWriter,
    offered: Offered,
    instructions: Filtered<Instructions>,
    revision: Revision,
) -> ResultWriter {
    let server = &exchange.context.server;
    let can_be_notified = revision.is_modern() || exchange.session.is_some();
    let list = if can_be_notified { json!({"listChanged": true}) } else { json!({}) };
    let mut capabilities = Map::new();
    capabilities.insert("tools".into(), list.clone());
    if offered.prompts {
        capabilities.insert("prompts".into(), list.clone());
    }
    if offered.resources {
        let mut resources = list;
        if can_be_notified && offered.subscriptions {
            resources["subscribe"] = true.into();
        }
        capabilities.insert("resources".into(), resources);
    }
    if offered.completions {
        capabilities.insert("completions".into(), json!({}));
    }
    if server.may_stream() {
        capabilities.insert("logging".into(), json!({}));
    }
    if revision.is_modern() {
        capabilities.insert("extensions".into(), json!({tasks::EXTENSION: {}}));
    }
    if offered.apps {
        capabilities.entry("extensions").or_insert_with(|| json!({}))[apps::EXTENSION] = json!({});
    }
    let result = result.with("capabilities", &capabilities.into());
    match instructions.into_inner().text {
        Some(instructions) => result.with("instructions", &json!(instructions)),
        None => result,
    }
}

async fn set_log_level(exchange: &Exchange, request: &Request) -> Result<(), RpcError> {
    let level = request.param("level");
    let Some(level) = level.as_str().filter(|level| log_rank(level).is_some()) else {
        return Err(RpcError::invalid_params("`level` is not a log level"));
    };
    if let Some(session) = &exchange.session {
        session.set_log_level(level).await?;
    }
    Ok(())
}

async fn change_subscription(exchange: &Exchange, request: &Request, revision: Revision) -> Result<(), RpcError> {
    let method = request.method.as_str();
    let grants = |uri| relay::grants(&exchange.context, Feature::Resources, uri);
    let session = match &exchange.session {
        Some(session) if grants(None) => session,
        _ => return Err(RpcError::unknown_method(method, revision)),
    };
    let uri = request.param("uri");
    let Some(uri) = uri.as_str().filter(|uri| grants(Some(uri))) else {
        return Err(RpcError::invalid_params("Resource not found"));
    };
    if method == "resources/subscribe" {
        session.add_subscription(uri).await?;
    } else {
        session.remove_subscription(uri).await?;
    }
    Ok(())
}
