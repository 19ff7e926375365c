//! The audit line of a prompt that is got or a resource that is read.

use crate::call::CallContext;
use crate::call::filter::redacted_uri;
use crate::telemetry::{Action, Outcome};

/// Written when it is dropped, so that a request is recorded however it ends.
pub(super) struct Record<'a> {
    context: &'a CallContext,
    action: Action,
    /// The prompt's name or the resource's URI.
    name: Option<&'a str>,
    pub outcome: Outcome,
}

impl<'a> Record<'a> {
    pub fn begin(context: &'a CallContext, action: Action, name: Option<&'a str>) -> Self {
        Self { context, action, name, outcome: Outcome::Cancelled }
    }
}

impl Drop for Record<'_> {
    fn drop(&mut self) {
        let name = self.name.and_then(|name| redacted_uri(self.context, name));
        let event = self.context.event(self.action).outcome(self.outcome).with("name", name.as_deref());
        self.context.gateway.telemetry.audit_event(event);
    }
}
