//! What a snapshot holds of one server.

use std::sync::Arc;

use super::origin::Origin;
use super::server::Server;

/// One server, whether or not it can be served.
#[derive(Clone)]
pub struct Entry {
    /// The last good state; `None` if there has been none.
    pub server: Option<Arc<Server>>,
    /// Why the latest definition or spec is not in force.
    pub problem: Option<Arc<str>>,
    /// Whether that is because a spec's host or an upstream does not answer.
    pub has_outage: bool,
    /// The latest definition waits for a spec or an upstream to be tried.
    pub is_pending: bool,
    pub origin: Origin,
}

impl Entry {
    /// One that has nothing to serve, for a reason that only another definition can mend.
    pub fn refused(origin: Origin, problem: &str) -> Self {
        Self { server: None, problem: Some(problem.into()), has_outage: false, is_pending: false, origin }
    }
}
