//! `If-Match` and `If-None-Match`, as RFC 9110 has them.

use http::StatusCode;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::management::problem::Problem;
use crate::store::database::TenantRow;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Target {
    /// The tenant is served at `/server/<id>`.
    pub id: String,
    /// The `etag` that was last read. The request fails if the tenant has changed since.
    #[serde(rename = "If-Match")]
    if_match: Option<String>,
    /// With `*`, the request fails if the tenant exists.
    #[serde(rename = "If-None-Match")]
    if_none_match: Option<String>,
}

pub fn etag(row: &TenantRow) -> String {
    format!("\"{:016x}\"", row.version)
}

impl Target {
    /// Returns the version that the tenant must still have as it is changed, if the request is conditional.
    pub fn check(&self, present: Option<&TenantRow>) -> Result<Option<i64>, Problem> {
        let etag = present.map(etag);
        let names_it = |tag: &str| etag.as_ref().is_some_and(|etag| tag == "*" || tag == etag);
        let failed = |message| Err(Problem::new(StatusCode::PRECONDITION_FAILED, message));
        if self.if_match.as_ref().is_some_and(|tags| !tags.split(',').map(str::trim).any(names_it)) {
            return failed("If-Match: the tenant has changed since, or is not there; read it again");
        }
        let mut unwanted = self.if_none_match.iter().flat_map(|tags| tags.split(','));
        if unwanted.any(|tag| names_it(tag.trim().trim_start_matches("W/"))) {
            return failed("If-None-Match: the tenant exists");
        }
        Ok(present.filter(|_| self.if_match.is_some() || self.if_none_match.is_some()).map(|row| row.version))
    }
}
