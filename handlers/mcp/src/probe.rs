//! Asking with `server/discover` whether the server is modern.

use std::sync::Arc;
use std::time::Duration;

use toolgate_core::settings::Period;
use toolgate_core::{Revision, json};

use crate::connection::McpConnection;
use crate::error::McpError;
use crate::exchange::exchange;
use crate::nodes::{self, MAX_MESSAGE_NODES};
use crate::request::RpcRequest;
use crate::session::{Handshake, SessionState, about, known_capabilities};

const IDLE_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// Returns `None` if the server has no modern revision in common with the gateway.
pub(crate) async fn discover(connection: &Arc<McpConnection>, timeout: Period) -> Result<Option<Handshake>, McpError> {
    let mut session = SessionState { revision: Some(Revision::MODERN), ..SessionState::default() };
    let response = exchange(connection, &RpcRequest::new("server/discover", b""), &session, timeout).await?;
    let result = nodes::parse(&response.result, MAX_MESSAGE_NODES)?;
    let is_modern = json::strings(&result["supportedVersions"]).any(|version| version == Revision::MODERN.as_str());
    if !is_modern {
        return Ok(None);
    }
    session.generation = response.session.generation;
    Ok(Some(Handshake { session, capabilities: known_capabilities(&result), about: about(&result), next_probe: None }))
}

/// In the background, replaces the handshake `legacy` if the server turns out to be modern.
pub(crate) fn probe_again(connection: Arc<McpConnection>, legacy: Arc<Handshake>) {
    tokio::spawn(async move {
        let Ok(Some(modern)) = discover(&connection, connection.source.timeout).await else { return };
        let previous = connection.handshake.compare_and_swap(&legacy, Some(Arc::new(modern))).clone();
        if previous.is_none_or(|previous| !Arc::ptr_eq(&previous, &legacy)) {
            return;
        }
        connection.demux.reset();
        // The calls that are in flight in the old session get their time.
        let (session, in_use) = (legacy.session.clone(), Arc::downgrade(&legacy));
        drop(legacy);
        while in_use.strong_count() > 0 {
            tokio::time::sleep(IDLE_CHECK_INTERVAL).await;
        }
        connection.end_session(session);
    });
}
