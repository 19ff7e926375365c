//! Sessions over HTTP: the `Mcp-Session-Id` of Streamable HTTP, and the HTTP+SSE transport of 2024-11-05.

use std::time::Duration;

use http::{HeaderName, Method, StatusCode, Uri};

use super::body::{Response, events};
use super::stream;
use crate::config::SessionsConfig;
use crate::dispatch::{Exchange, outlet};
use crate::mcp;
use crate::mcp::session::{Session, Topic};
use crate::mcp::{Incoming, Revision, RpcError};
use crate::store::LARGEST_MAIL;
use crate::telemetry::Outcome;

pub(super) const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
/// How often a stream of HTTP+SSE that is waiting looks at whether it should end.
const TICK: Duration = Duration::from_millis(100);

async fn find(exchange: &Exchange, id: &[u8], config: &SessionsConfig) -> Result<Session, RpcError> {
    Session::find(&exchange.gateway.store, &exchange.server.profile.id, exchange.caller.as_deref(), id, config).await
}

async fn create(exchange: &Exchange, config: &SessionsConfig) -> Result<(Session, String), RpcError> {
    Session::create(&exchange.gateway.store, &exchange.server.profile.id, exchange.caller.as_deref(), config).await
}

fn stated_id(exchange: &Exchange) -> Option<&[u8]> {
    exchange.headers.as_ref()?.get(SESSION_ID).map(|id| id.as_bytes())
}

/// A POST to a server that has sessions. Modern requests, and older ones without an id, stay stateless.
pub(super) async fn post(
    mut exchange: Exchange,
    incoming: Incoming,
    may_stream: bool,
    config: &SessionsConfig,
) -> Result<Response, RpcError> {
    let request = incoming.request();
    let mut new_id = None;
    if request.is_some_and(|it| it.meta.version.is_none() && it.method == mcp::Method::Initialize && it.id.is_some()) {
        (exchange.session, new_id) = create(&exchange, config).await.map(|(session, id)| (Some(session), Some(id)))?;
    } else if let Some(id) =
        stated_id(&exchange).filter(|_| exchange.legacy.is_some() && request.is_none_or(|it| it.meta.version.is_none()))
    {
        let session = find(&exchange, id, config)
            .await
            .inspect_err(|_| exchange.record_refused(incoming.messages(), Outcome::Invalid))?;
        (exchange.legacy, exchange.session) = (session.revision().or(exchange.legacy), Some(session));
    }
    let may_stream = may_stream && (exchange.session.is_some() || needs_stream(&exchange, &incoming));
    let mut response = stream::respond(exchange, incoming, may_stream).await;
    response.headers_mut().extend(new_id.and_then(|id| Some((SESSION_ID, id.try_into().ok()?))));
    Ok(response)
}

/// Whether there can be messages before the answer, even without a session.
pub(super) fn needs_stream(exchange: &Exchange, incoming: &Incoming) -> bool {
    incoming.request().is_some_and(stream::is_listen) || exchange.server.may_stream()
}

/// GET opens a session's stream of notices, and DELETE ends the session.
pub(super) async fn manage(
    mut exchange: Exchange,
    method: &Method,
    config: &SessionsConfig,
) -> Result<Response, RpcError> {
    let session = find(&exchange, stated_id(&exchange).unwrap_or_default(), config).await?;
    if method == Method::DELETE {
        return session.end(&exchange.gateway.store).await.map(|()| stream::empty(StatusCode::OK));
    }
    exchange.check_room_for_stream()?;
    (exchange.session, exchange.headers) = (Some(session.with_new_stream(&exchange.gateway.store).await?), None);
    let (outlet, messages) = outlet();
    exchange.gateway.tasks.clone().spawn(async move { exchange.tell_session(outlet).await });
    Ok(events(None, messages))
}

/// The stream of HTTP+SSE. Its first event says where to POST, and the session ends with it.
pub(super) async fn open_sse(mut exchange: Exchange, config: &SessionsConfig) -> Result<Response, RpcError> {
    exchange.check_room_for_stream()?;
    let (session, id) = create(&exchange, config).await?;
    (exchange.session, exchange.headers) = (Some(session.clone()), None);
    // Only a path, because clients refuse another origin than the one that they used.
    let url = url::Url::parse(&exchange.server.profile.url()).map_err(|error| RpcError::internal(error.to_string()))?;
    let endpoint = format!("{}/messages?session={id}", url.path());
    let (gateway, (outlet, messages)) = (exchange.gateway.clone(), outlet());
    let mut outbound = session.mailbox(&gateway.store, Topic::Outbound);
    gateway.tasks.clone().spawn(async move {
        let forward = async {
            // A reader that has fallen too far behind may never make room again, so that is not waited for.
            while !outbound.is_closed() {
                match tokio::time::timeout(TICK, outlet.reserve()).await {
                    Ok(room) => room.ok()?.send(outbound.next().await?),
                    Err(_) => continue,
                }
            }
            Some(())
        };
        // In a drain, the answers to calls in flight still need the stream.
        let listen = async {
            let _ = exchange.tell_session(outlet.clone()).await;
            let mut is_busy = gateway.closing.is_cancelled();
            while is_busy {
                // One more tick after the last call, whose answer is still on its way.
                is_busy = !outlet.is_closed() && exchange.server.profile.stats.in_flight() > 0;
                tokio::time::sleep(TICK).await;
            }
        };
        tokio::select! {
            biased;
            _ = forward => {}
            () = listen => {}
        }
        session.end(&gateway.store).await
    });
    Ok(events(Some(("endpoint", endpoint.as_bytes())), messages))
}

/// A POST of HTTP+SSE. Whatever it leads to, errors too, travels on the stream, which any replica may hold.
pub(super) async fn post_sse(
    mut exchange: Exchange,
    uri: &Uri,
    incoming: Result<Incoming, RpcError>,
    config: &SessionsConfig,
) -> Result<Response, RpcError> {
    let id = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).find(|(key, _)| key == "session");
    let session = find(&exchange, id.unwrap_or_default().1.as_bytes(), config).await.inspect_err(|_| {
        incoming.iter().for_each(|incoming| exchange.record_refused(incoming.messages(), Outcome::Invalid));
    })?;
    let (outlet, mut messages) = outlet();
    exchange.legacy = session.revision().or(Some(Revision::V2024_11_05));
    (exchange.session, exchange.headers, exchange.outlet) = (Some(session.clone()), None, Some(outlet.clone()));
    let gateway = exchange.gateway.clone();
    let (is_shared, id) = (session.is_shared(&gateway.store), incoming.iter().find_map(|it| it.request()?.id.clone()));
    gateway.tasks.clone().spawn(async move {
        let work = async move {
            let answer = match incoming {
                Ok(incoming) => exchange.respond(incoming).await,
                Err(error) => Some(mcp::Answer::error(None, error)),
            };
            let too_large =
                || RpcError::internal(format!("This ran, but HTTP+SSE carries results of at most {LARGEST_MAIL}"));
            let answer = answer.map(|answer| match is_shared && answer.payload.len() > LARGEST_MAIL.0 {
                true => mcp::Answer::error(id.as_ref(), too_large()),
                false => answer,
            });
            stream::send(&outlet, answer).await;
        };
        let forward = async {
            while let Some(message) = messages.recv().await {
                session.post(&gateway.store, Topic::Outbound, message).await;
            }
        };
        tokio::join!(work, forward);
    });
    Ok(stream::empty(StatusCode::ACCEPTED))
}
