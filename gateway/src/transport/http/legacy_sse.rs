//! The HTTP+SSE transport of 2024-11-05. One replica holds a client's stream, and any may take its POSTs.

use std::time::Duration;

use http::{StatusCode, Uri};
use toolgate_core::Revision;

use super::body::{Response, events};
use super::stream;
use crate::call::CallContext;
use crate::config::SessionsConfig;
use crate::mcp::session::{Session, Topic};
use crate::mcp::{self, Answer, Exchange, Incoming, Outlet, RpcError, notices, outlet};
use crate::store::{MAX_SHARED_MESSAGE, Subscriber};
use crate::telemetry::Outcome;

/// How often a stream that is waiting looks at whether it should end.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Opens the stream. Its first event says where to POST, and the session ends with it.
pub(super) async fn open(context: CallContext, config: &SessionsConfig) -> Result<Response, RpcError> {
    notices::check_room_for_stream(&context)?;
    let (session, id) = Session::create(&context, config).await?;
    // Only a path, because clients refuse another origin than the one that they used.
    let url = url::Url::parse(&context.server.profile.url()).map_err(|error| RpcError::internal(error.to_string()))?;
    let post_to = format!("{}/messages?session={id}", url.path());
    let (outlet, messages) = outlet(context.reservation.clone());
    let outbound = session.subscribe(Topic::Outbound);
    outbound.count_against(context.reservation.clone());
    let tasks = context.gateway.tasks.clone();
    tasks.spawn(async move {
        tokio::select! {
            biased;
            () = forward(outbound, &outlet) => {}
            () = notify_until_drained(&context, &session, &outlet) => {}
        }
        session.end().await
    });
    Ok(stream::long_lived(events(Some(("endpoint", post_to.into())), messages)))
}

/// Puts what the session's POSTs lead to on its stream.
async fn forward(mut outbound: Subscriber, outlet: &Outlet) {
    // A reader that has fallen too far behind may never make room again, so that is not waited for.
    while !outbound.is_closed() {
        let Ok(room) = tokio::time::timeout(POLL_INTERVAL, outlet.reserve_for_forwarding()).await else { continue };
        let Some(room) = room else { return };
        let Some(message) = outbound.next().await else { return };
        room.send(message);
    }
}

async fn notify_until_drained(context: &CallContext, session: &Session, outlet: &Outlet) {
    let _ = notices::notify_session(context, session.clone(), outlet.clone()).await;
    // In a drain, the answers to calls in flight still need the stream.
    let mut is_busy = context.gateway.closing.is_cancelled();
    while is_busy {
        // It waits once more after the last call, whose answer is still on its way.
        is_busy = !outlet.is_closed() && context.server.profile.stats.in_flight() > 0;
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

/// Takes a POST. Whatever it leads to, errors too, travels on the stream.
pub(super) async fn post(
    mut exchange: Exchange,
    uri: &Uri,
    incoming: Result<Incoming, RpcError>,
    config: &SessionsConfig,
) -> Result<Response, RpcError> {
    let mut query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let (_, id) = query.find(|(key, _)| key == "session").unwrap_or_default();
    let session = match Session::find(&exchange.context, id.as_bytes(), config).await {
        Ok(session) => session,
        Err(error) => {
            if let Ok(incoming) = &incoming {
                exchange.record_refused(incoming.messages(), Outcome::Invalid);
            }
            return Err(error.into());
        }
    };
    let (outlet, mut messages) = outlet(exchange.context.reservation.clone());
    exchange.legacy = session.revision().or(Some(Revision::V2024_11_05));
    exchange.session = Some(session.clone());
    exchange.headers = None;
    exchange.outlet = Some(outlet.clone());
    let tasks = exchange.context.gateway.tasks.clone();
    let work = async move {
        let answer = match incoming {
            Ok(incoming) => answer_within_limit(&exchange, incoming).await,
            Err(error) => Some(Answer::error(None, error)),
        };
        if let Some(answer) = answer {
            outlet.send_answer(answer).await;
        }
    };
    let publish = async move {
        while let Some(message) = messages.recv().await {
            session.publish(Topic::Outbound, message).await;
        }
    };
    tasks.spawn(async { tokio::join!(work, publish) });
    Ok(stream::empty(StatusCode::ACCEPTED))
}

/// The answer may have to go to another replica, and there is a limit to what can.
async fn answer_within_limit(exchange: &Exchange, incoming: Incoming) -> Option<Answer> {
    let id = incoming.request().and_then(|request| request.id.clone());
    let answer = mcp::respond(exchange, incoming).await?;
    if exchange.session.as_ref().is_some_and(Session::is_shared) && answer.payload.len() > MAX_SHARED_MESSAGE.0 {
        let message = format!("This ran, but HTTP+SSE carries results of at most {MAX_SHARED_MESSAGE}");
        return Some(Answer::error(id.as_ref(), RpcError::internal(message)));
    }
    Some(answer)
}
