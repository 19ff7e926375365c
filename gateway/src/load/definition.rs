//! What a provider says of one server.

use std::sync::Arc;

use super::tenancy::Tenancy;
use crate::config::{Restrictions, ServerConfig};
use crate::state::Origin;

#[derive(Clone)]
pub struct Definition {
    pub id: Arc<str>,
    /// The error says why the text could not be read or parsed. It is a whole message, with its place.
    pub config: Result<Arc<ServerConfig>, Arc<str>>,
    /// What could be read in spite of that error.
    pub salvaged: Option<Arc<Restrictions>>,
    pub origin: Origin,
    /// Set where the author is not the operator.
    pub tenancy: Option<Arc<Tenancy>>,
}
