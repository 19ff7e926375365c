//! What the supervisor is told.

use std::sync::mpsc;

use tokio::sync::oneshot;
use toolgate_core::settings::ConfigError;

use super::resource::Resource;
use super::tenant_change::{Candidate, TenantChange, TenantValues};

pub enum Event {
    /// A feed has new tools, has failed or has recovered; or a server that took long to build is ready.
    FeedChanged,
    /// All `McpServer` resources, oldest first.
    #[cfg_attr(not(feature = "kubernetes"), expect(dead_code))]
    Resources(Vec<Resource>),
    /// Files of the configuration have changed, and have settled.
    FilesChanged,
    CheckTenant(Candidate, oneshot::Sender<Result<TenantValues, ConfigError>>),
    /// It is answered once the change is served.
    ChangeTenants(TenantChange, oneshot::Sender<()>),
    Hangup,
    Stop,
}

#[derive(Clone)]
pub struct Events(mpsc::Sender<Event>);

impl Events {
    pub(super) fn channel() -> (Self, mpsc::Receiver<Event>) {
        let (sender, receiver) = mpsc::channel();
        (Self(sender), receiver)
    }

    pub fn send(&self, event: Event) {
        // Nobody listens once a command has loaded what it needs.
        let _ = self.0.send(event);
    }
}
