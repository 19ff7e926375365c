//! What a function knows of its call.

use std::sync::{Arc, Weak};

use serde_json::{Map, Number};
use toolgate_core::{Caller, Requester};

/// What a function knows of its call.
#[derive(Clone)]
pub struct Context {
    server: String,
    caller: Option<Arc<Caller>>,
    /// This is weak so that a context which outlives its call neither holds a stream open nor reports after the result.
    requester: Weak<Requester>,
}

impl Context {
    /// The context can reach the client for as long as `requester` is kept.
    pub(crate) fn new(server: &str, requester: &Arc<Requester>) -> Self {
        Self { server: server.to_owned(), caller: requester.caller.clone(), requester: Arc::downgrade(requester) }
    }

    /// The id of the server that was called. One module may serve many.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// Who is calling, or `None` on an anonymous server.
    pub fn caller(&self) -> Option<&Caller> {
        self.caller.as_deref()
    }

    /// Tells the client how far the work is, if it asked. A report is dropped unless `done` has grown since the last.
    pub async fn progress(&self, done: f64, total: Option<f64>) {
        let Some(requester) = self.requester.upgrade() else { return };
        // JSON has no infinity and no NaN, so such a figure is left out.
        let mut params = Map::new();
        if let Some(done) = Number::from_f64(done) {
            params.insert("progress".to_owned(), done.into());
        }
        if let Some(total) = total.and_then(Number::from_f64) {
            params.insert("total".to_owned(), total.into());
        }
        requester.progress(params).await;
    }
}
