//! The demo's users, who sign in at its provider and each have an API key.

use serde_json::{Map, Value};

pub struct User {
    pub subject: &'static str,
    /// Also the id of the tenant's own server.
    pub tenant: &'static str,
    pub role: &'static str,
    /// Those of the API key. A sign-in gets the same from `login.grants`, by the role.
    pub scopes: &'static str,
    pub description: &'static str,
}

pub static USERS: [User; 3] = [
    User {
        subject: "acme-writer",
        tenant: "acme",
        role: "writer",
        scopes: "orders:read orders:write",
        description: "Reads, places, refunds and deletes Acme's orders",
    },
    User {
        subject: "acme-reader",
        tenant: "acme",
        role: "reader",
        scopes: "orders:read",
        description: "Reads Acme's orders",
    },
    User {
        subject: "globex-reader",
        tenant: "globex",
        role: "reader",
        scopes: "orders:read",
        description: "Reads Globex's orders",
    },
];

impl User {
    pub fn claims(&self) -> Map<String, Value> {
        Map::from_iter([("tenant".to_owned(), self.tenant.into()), ("role".to_owned(), self.role.into())])
    }
}
