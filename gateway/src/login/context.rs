//! What a request to the authorization server runs against.

use std::net::IpAddr;
use std::sync::Arc;

use super::clients::Documents;
use super::places::Places;
use crate::identity::Directory;
use crate::pages::Request;
use crate::state::{Gateway, Settings, Snapshot};
use crate::telemetry::Event;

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
    address: Option<IpAddr>,
}

impl AuthorizationServer {
    pub fn new(gateway: Arc<Gateway>) -> Arc<Self> {
        Arc::new(Self { gateway, documents: Documents::default(), places: Places::default() })
    }
}

impl Context {
    pub fn new(shared: &Arc<AuthorizationServer>, request: &Request) -> Self {
        let address = request.extensions().get().copied();
        Self { shared: shared.clone(), snapshot: shared.gateway.snapshot.load_full(), address }
    }

    pub fn audit(&self, event: Event<'_>) {
        self.shared.gateway.telemetry.audit_event(event.at(self.address));
    }

    pub fn settings(&self) -> &Settings {
        &self.snapshot.settings
    }

    pub fn directory(&self) -> &Directory {
        &self.snapshot.settings.directory
    }
}
