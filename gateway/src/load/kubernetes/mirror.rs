//! The gateway's copy of the resources, Secrets and ConfigMaps that matter. It outlasts an outage of the API server.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::object::WatchedServer;
use super::spec::{ObjectData, ObjectKey};
use crate::load::Resource;

/// The objects of one kind. It holds `None` until the first list of them is complete.
pub(super) type Mirror<T> = Arc<Mutex<Option<BTreeMap<ObjectKey, T>>>>;

/// What is watched in one namespace, or in all.
pub(super) struct Scope {
    pub servers: Mirror<WatchedServer>,
    pub secrets: Mirror<ObjectData>,
    pub config_maps: Mirror<ObjectData>,
}

/// Returns the resources of all scopes, or `None` until everything has been listed.
///
/// The oldest comes first, which settles who has a contested server id.
pub(super) fn resources(scopes: &[Scope]) -> Option<Vec<Resource>> {
    let mut dated = Vec::new();
    for scope in scopes {
        let servers = scope.servers.lock();
        let secrets = scope.secrets.lock();
        let config_maps = scope.config_maps.lock();
        let secrets = secrets.as_ref()?;
        let config_maps = config_maps.as_ref()?;
        for server in servers.as_ref()?.values() {
            dated.push((server.created, server.spec.resource(secrets, config_maps)));
        }
    }
    dated.sort_by_key(|(created, _)| *created);
    Some(dated.into_iter().map(|(_, resource)| resource).collect())
}
