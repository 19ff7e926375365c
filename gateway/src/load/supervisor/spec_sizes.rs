//! Keeping the specs of each namespace within its grant.

use foldhash::HashMap;
use toolgate_core::settings::{ConfigError, Size};

use super::tracked::TrackedServers;

/// The specs of one namespace.
#[derive(Default)]
struct Held {
    /// By the id of the feed.
    sizes: HashMap<u64, usize>,
    total: usize,
}

/// Refuses each server whose specs do not fit beside those of the older servers of its namespace.
pub fn keep_within_grants(servers: &mut TrackedServers) {
    let mut namespaces = HashMap::<String, Held>::default();
    for tracked in servers.values_mut() {
        let Some(tenancy) = &tracked.definition.tenancy else { continue };
        let held = namespaces.entry(tenancy.namespace.clone()).or_default();
        let new = tracked.specs().into_iter().filter(|spec| !held.sizes.contains_key(&spec.feed));
        let new: HashMap<u64, usize> = new.map(|spec| (spec.feed, spec.bytes)).collect();
        let (needed, granted) = (new.values().sum::<usize>(), tenancy.grant.total_spec_size);
        if held.total + needed <= granted.0 {
            held.total += needed;
            held.sizes.extend(new);
            continue;
        }
        let message = format!(
            "specs of {} do not fit in the {granted} that `total_spec_size` grants this namespace, \
             beside those of its older servers",
            Size(needed)
        );
        tracked.refuse_specs(ConfigError::new(message).at("sources"));
    }
}
