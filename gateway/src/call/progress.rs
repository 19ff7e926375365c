//! Telling a client that waits that its call is still running.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use super::client::Client;
use super::context::CallContext;
use super::disclosure::Disclosure;
use super::input_required::channel_to;

/// The longest that a client goes without progress.
const INTERVAL: Duration = Duration::from_secs(5);

/// Fills the silences between the handler's own reports, for as long as the client can be reached.
pub async fn keep_reporting_progress(context: &CallContext, client: &impl Client) -> Infallible {
    let mut wait = INTERVAL;
    loop {
        tokio::time::sleep(wait).await;
        let Some(channel) = channel_to(context, client, Disclosure::Everything) else {
            return std::future::pending().await;
        };
        let mut requester = client.requester();
        requester.peer = Some(Arc::new(channel));
        wait = requester.progress_after_silence(INTERVAL).await;
    }
}
