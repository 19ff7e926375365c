//! The demo's users, who sign in at its provider.

use serde_json::{Map, Value};

pub struct User {
    pub subject: &'static str,
    /// Also the id of the tenant's own server.
    pub tenant: &'static str,
    pub role: &'static str,
    /// Those of the API key, if they have one. A sign-in gets the same from `login.grants`, by the role.
    pub scopes: Option<&'static str>,
    pub description: &'static str,
}

pub static USERS: [User; 4] = [
    User {
        subject: "acme-writer",
        tenant: "acme",
        role: "writer",
        scopes: Some("orders:read orders:write"),
        description: "Reads, places, refunds and deletes Acme's orders",
    },
    User {
        subject: "acme-reader",
        tenant: "acme",
        role: "reader",
        scopes: Some("orders:read"),
        description: "Reads Acme's orders",
    },
    User {
        subject: "acme-manager",
        tenant: "acme",
        role: "manager",
        scopes: None,
        description: "Reads Acme's orders, and approves refunds over 500",
    },
    User {
        subject: "globex-reader",
        tenant: "globex",
        role: "reader",
        scopes: Some("orders:read"),
        description: "Reads Globex's orders",
    },
];

impl User {
    pub fn claims(&self) -> Map<String, Value> {
        Map::from_iter([("tenant".to_owned(), self.tenant.into()), ("role".to_owned(), self.role.into())])
    }
}
