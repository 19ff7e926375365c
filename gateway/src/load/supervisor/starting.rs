//! Starting what has been adopted. Only here do issuers and feeds get their tasks.

use std::time::Duration;

use tokio::runtime::Handle;

use super::tracked::Servers;
use super::waiting::{Wait, catch_up, distinct_feeds, wait_at_most};
use crate::load::environment::Secrets;
use crate::load::feeds::{Feed, FeedStarter};
use crate::load::validate::Globals;

/// How long other servers wait for a spec or an upstream, so that usually all appear together.
const FEED_TIMEOUT: Duration = Duration::from_secs(1);

/// Issuers that are running are left alone.
pub fn start_issuers(globals: &Globals, secrets: Secrets) {
    if secrets == Secrets::Required {
        for issuer in globals.issuers.values() {
            issuer.keep_keys_fresh();
        }
    }
}

/// Starts the feeds that are not running, and waits for their first attempts.
pub fn start_feeds(servers: &Servers, starter: &FeedStarter, wait: Wait) {
    for feed in servers.values().flat_map(|tracked| tracked.feeds()) {
        starter.start(feed);
    }
    Handle::current().block_on(wait_for_new_servers(servers, wait));
}

async fn wait_for_new_servers(servers: &Servers, wait: Wait) {
    let new_servers = || servers.values().filter(|tracked| tracked.is_new());
    let mut without_limit = Vec::new();
    let mut briefly = Vec::new();
    for tracked in new_servers() {
        for feed in tracked.feeds().filter(|feed| !feed.has_tried()) {
            let is_own_file = !feed.is_remote() && tracked.definition.tenancy.is_none();
            if wait == Wait::Unlimited || (wait == Wait::ForOwnFiles && is_own_file) {
                without_limit.push(feed);
            } else {
                briefly.push(feed);
            }
        }
    }
    let feeds = distinct_feeds(new_servers());
    tokio::join!(catch_up(&feeds), all_tried(&without_limit), wait_at_most(FEED_TIMEOUT, all_tried(&briefly)));
}

async fn all_tried(feeds: &[&Feed]) {
    for feed in feeds {
        feed.tried().await;
    }
}
