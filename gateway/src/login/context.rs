//! What a request to the authorization server runs against.

use std::sync::Arc;

use super::clients::Documents;
use super::places::Places;
use crate::identity::Directory;
use crate::state::{Gateway, Settings, Snapshot};

pub struct AuthorizationServer {
    pub(super) gateway: Arc<Gateway>,
    pub(super) documents: Documents,
    pub(super) places: Places,
}

/// The configuration as it was when a request began.
#[derive(Clone)]
pub(super) struct Context {
    pub shared: Arc<AuthorizationServer>,
    pub snapshot: Arc<Snapshot>,
}

impl AuthorizationServer {
    pub fn new(gateway: Arc<Gateway>) -> Arc<Self> {
        Arc::new(Self { gateway, documents: Documents::default(), places: Places::default() })
    }
}

impl Context {
    pub fn new(shared: &Arc<AuthorizationServer>) -> Self {
        Self { shared: shared.clone(), snapshot: shared.gateway.snapshot.load_full() }
    }

    pub fn settings(&self) -> &Settings {
        &self.snapshot.settings
    }

    pub fn directory(&self) -> &Directory {
        &self.snapshot.settings.directory
    }
}
