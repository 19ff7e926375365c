//! The sessions of Streamable HTTP, which a client names with `Mcp-Session-Id`.

use http::{HeaderValue, StatusCode};

use super::body::{Response, events};
use super::head::SESSION_ID;
use super::stream;
use crate::config::SessionsConfig;
use crate::mcp::session::Session;
use crate::mcp::{Exchange, Incoming, Method, RpcError, notices, outlet};
use crate::telemetry::Outcome;

/// A POST to a server that has sessions. Modern requests, and older ones without an id, stay stateless.
pub(super) async fn post(
    mut exchange: Exchange,
    incoming: Incoming,
    config: &SessionsConfig,
) -> Result<Response, RpcError> {
    let request = incoming.request();
    let states_version = request.is_some_and(|request| request.meta.version.is_some());
    let is_initialize = request.is_some_and(|request| request.method == Method::Initialize && request.id.is_some());
    let mut new_id = None;
    if is_initialize && !states_version {
        let (session, id) = Session::create(&exchange.context, config).await?;
        exchange.session = Some(session);
        new_id = HeaderValue::try_from(id).ok();
    } else if let Some(id) = stated_id(&exchange)
        && exchange.legacy.is_some()
        && !states_version
    {
        let session = match Session::find(&exchange.context, id, config).await {
            Ok(session) => session,
            Err(error) => {
                exchange.record_refused(incoming.messages(), Outcome::Invalid);
                return Err(error.into());
            }
        };
        exchange.legacy = session.revision().or(exchange.legacy);
        exchange.session = Some(session);
    }
    let mut response = stream::respond(exchange, incoming).await;
    if let Some(id) = new_id {
        response.headers_mut().insert(SESSION_ID, id);
    }
    Ok(response)
}

/// GET opens a session's stream of notices.
pub(super) async fn listen(exchange: Exchange, config: &SessionsConfig) -> Result<Response, RpcError> {
    let session = find(&exchange, config).await?;
    let context = exchange.context;
    notices::check_room_for_stream(&context)?;
    let session = session.with_new_stream().await?;
    let (outlet, messages) = outlet(context.reservation.clone());
    let tasks = context.gateway.tasks.clone();
    tasks.spawn(async move { notices::notify_session(&context, session, outlet).await });
    Ok(stream::long_lived(events(None, messages)))
}

/// DELETE ends the session.
pub(super) async fn end(exchange: &Exchange, config: &SessionsConfig) -> Result<Response, RpcError> {
    find(exchange, config).await?.end().await?;
    Ok(stream::empty(StatusCode::OK))
}

async fn find(exchange: &Exchange, config: &SessionsConfig) -> Result<Session, RpcError> {
    Ok(Session::find(&exchange.context, stated_id(exchange).unwrap_or_default(), config).await?)
}

fn stated_id(exchange: &Exchange) -> Option<&[u8]> {
    exchange.headers.as_ref()?.get(SESSION_ID).map(HeaderValue::as_bytes)
}
