//! What is taken from a spec's security schemes and requirements.

use indexmap::IndexSet;
use serde_json::Value;
use toolgate_core::json;
use toolgate_core::tool::Location;

use super::stubs;
use crate::document::{Dialect, DocumentPosition, Documents};

/// The names under which the API takes keys. They are the gateway's to send, so they never become arguments.
pub(super) struct ApiKeyNames {
    /// A header's name is in lower case.
    names: IndexSet<(Location, String)>,
}

impl ApiKeyNames {
    /// Schemes that cannot be read are passed over.
    pub fn read(documents: &mut Documents<'_>, dialect: Dialect) -> Self {
        let root = DocumentPosition::default();
        let schemes = if dialect == Dialect::Swagger2 {
            root.child("securityDefinitions")
        } else {
            root.child("components").child("securitySchemes")
        };
        let mut names = IndexSet::new();
        for position in documents.member_positions(&schemes).unwrap_or_default().values() {
            documents.budget.release_to(0);
            if let Ok(scheme) = documents.get_followed(position)
                && let Some(name) = stubs::api_key(&scheme.value)
            {
                names.insert(name);
            }
        }
        Self { names }
    }

    pub fn count(&self) -> usize {
        self.names.len()
    }

    pub fn contains(&self, location: Location, name: &str) -> bool {
        self.names.contains(&(location, name.to_owned()))
    }

    pub fn in_query_or_cookies(&self) -> impl Iterator<Item = &String> {
        self.names.iter().filter(|(location, _)| *location != Location::Header).map(|(_, name)| name)
    }
}

/// The alternatives of a `security` list that name scopes. One that needs only an API key says nothing about a caller.
pub(super) fn scope_alternatives(security: &Value) -> Vec<Vec<String>> {
    json::items(security).iter().map(scopes_of).filter(|scopes| !scopes.is_empty()).collect()
}

fn scopes_of(requirement: &Value) -> Vec<String> {
    json::members(requirement).flat_map(|(_, scopes)| json::strings(scopes)).map(str::to_owned).collect()
}
