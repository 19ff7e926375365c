//! Starting what has been adopted. Only here do issuers and feeds get their tasks.

use std::time::Duration;

use tokio::runtime::Handle;

use super::tracked::Servers;
use super::waiting::{catch_up, distinct_feeds, wait_at_most};
use crate::load::environment::Secrets;
use crate::load::feeds::{Feed, FeedStarter};
use crate::load::validate::Globals;

/// How long other servers wait for a spec URL or an upstream, so that usually all appear together.
const REMOTE_TIMEOUT: Duration = Duration::from_secs(1);

/// How long to wait for the first attempt of feeds that others control. The operator's own files have no limit.
#[derive(Clone, Copy)]
pub enum RemoteWait {
    Brief,
    Unlimited,
}

/// Issuers that are running are left alone.
pub fn start_issuers(globals: &Globals, secrets: Secrets) {
    if secrets == Secrets::Required {
        for issuer in globals.issuers.values() {
            issuer.keep_keys_fresh();
        }
    }
}

/// Starts the feeds that are not running, and assembles each server whose tools have changed.
pub fn start_servers(servers: &mut Servers, globals: &Globals, starter: &FeedStarter, wait: RemoteWait) {
    for feed in servers.values().flat_map(|tracked| tracked.feeds()) {
        starter.start(feed);
    }
    Handle::current().block_on(wait_for_new_servers(servers, wait));
    for tracked in servers.values_mut() {
        tracked.assemble(globals.lock());
    }
}

async fn wait_for_new_servers(servers: &Servers, wait: RemoteWait) {
    let new_servers = || servers.values().filter(|tracked| tracked.is_new());
    let mut of_operator = Vec::new();
    let mut of_others = Vec::new();
    for tracked in new_servers() {
        for feed in tracked.feeds().filter(|feed| !feed.has_tried()) {
            if feed.is_remote() || tracked.definition.tenancy.is_some() {
                of_others.push(feed);
            } else {
                of_operator.push(feed);
            }
        }
    }
    let others_tried = async {
        match wait {
            RemoteWait::Brief => wait_at_most(REMOTE_TIMEOUT, all_tried(&of_others)).await,
            RemoteWait::Unlimited => all_tried(&of_others).await,
        }
    };
    let feeds = distinct_feeds(new_servers());
    tokio::join!(catch_up(&feeds), all_tried(&of_operator), others_tried);
}

async fn all_tried(feeds: &[&Feed]) {
    for feed in feeds {
        feed.tried().await;
    }
}
