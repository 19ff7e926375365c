//! Putting a snapshot in force, and logging and counting what it changes.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use foldhash::HashSet;

use super::tracked::{Tracked, TrackedServers};
use crate::state::{Gateway, Server, Snapshot};

/// `snapshot` is that of `servers`, which take the place of `before`.
pub fn publish(snapshot: Snapshot, servers: &TrackedServers, before: &TrackedServers, gateway: &Gateway) {
    let has_other_rules =
        !Arc::ptr_eq(&snapshot.settings.top_level_rules, &gateway.snapshot.load().settings.top_level_rules);
    let count = snapshot.servers.len();
    gateway.snapshot.store(Arc::new(snapshot));
    gateway.published.send_replace(());

    let mut built = 0;
    // Tenants of one spec have the same warnings, which are logged once.
    let mut logged_warnings = HashSet::default();
    for (id, tracked) in servers {
        let server = &**id;
        let old = before.get(id);
        if let Some(problem) = tracked.any_problem()
            && old.and_then(Tracked::any_problem) != Some(problem)
        {
            count_failure(gateway);
            let consequence = if tracked.served.is_some() { "keeps its last good state" } else { "is not served" };
            tracing::error!(server, "the server {consequence}: {problem}");
        }
        let Some(rebuilt) = newly_built(tracked, old) else { continue };
        built += 1;
        for warning in &rebuilt.warnings {
            if logged_warnings.insert(&warning.message) {
                tracing::warn!(server, "{warning}");
            }
        }
    }
    let removed = before.keys().filter(|id| !servers.contains_key(*id)).count();
    if built + removed > 0 || has_other_rules {
        gateway.telemetry.reloads.applied.fetch_add(1, Ordering::Relaxed);
        tracing::info!(servers = count, built, removed, "the configuration is in force");
    }
}

pub fn count_failure(gateway: &Gateway) {
    gateway.telemetry.reloads.failed.fetch_add(1, Ordering::Relaxed);
}

fn newly_built<'a>(tracked: &'a Tracked, old: Option<&Tracked>) -> Option<&'a Server> {
    let server = tracked.server()?;
    match old.and_then(Tracked::server) {
        Some(old_server) if Arc::ptr_eq(old_server, server) => None,
        _ => Some(server),
    }
}
