//! Starting what has been adopted. Only here do issuers, feeds and the database get their tasks.

use std::path::Path;
use std::time::Duration;

use tokio::runtime::Handle;
use toolgate_core::settings::ConfigError;

use super::tracked::{Tracked, TrackedServers};
use super::waiting::{Wait, catch_up, distinct_feeds, wait_at_most};
use crate::load::constants::DatabaseUse;
use crate::load::environment::Secrets;
use crate::load::error::LoadError;
use crate::load::feeds::{Feed, FeedStarter};
use crate::load::validate::Globals;
use crate::store::database::DatabaseError;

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

/// Follows the database if anything needs it.
pub fn start_directory(globals: &Globals, servers: &TrackedServers, database: DatabaseUse) {
    let (settings, directory) = (&globals.settings, &globals.settings.directory);
    directory.use_state_keys((!globals.input.config.state_keys.is_empty()).then(|| settings.sealer.clone()));
    if database == DatabaseUse::Unopened || directory.is_up().is_some() {
        return;
    }
    let mut plans = servers.values().filter(|tracked| tracked.plan.is_some());
    // A file that is left from an earlier configuration may hold blocks.
    let has_file = globals.input.stamp().is_some() && directory.database().file().is_some_and(Path::exists);
    if settings.has_database || has_file || plans.any(Tracked::needs_database) {
        directory.follow();
        let _ = Handle::current().block_on(tokio::time::timeout(FEED_TIMEOUT, directory.catch_up()));
    }
}

/// Opens the database that the main file asks for. If it is only unavailable, callers are refused until it answers.
pub fn require_database(globals: &Globals) -> Result<(), LoadError> {
    let directory = &globals.settings.directory;
    if !globals.settings.has_database {
        return Ok(());
    }
    directory.require();
    match Handle::current().block_on(directory.database().open()).and_then(|()| directory.read_key_if_present()) {
        Err(error @ DatabaseError::Unusable(_)) => {
            Err(globals.input.load_error(ConfigError::new(error.to_string()).at("database")))
        }
        _ => Ok(()),
    }
}

/// Starts the feeds that are not running, and waits for their first attempts.
pub fn start_feeds(servers: &TrackedServers, starter: &FeedStarter, wait: Wait) {
    for feed in servers.values().flat_map(|tracked| tracked.feeds()) {
        starter.start(feed);
    }
    Handle::current().block_on(wait_for_new_servers(servers, wait));
}

async fn wait_for_new_servers(servers: &TrackedServers, wait: Wait) {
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
