//! Valid calls of the orders spec.

use serde_json::{Value, json};

use crate::{Gateway, Rpc};

/// The arguments of a tool about one order.
pub fn order() -> Value {
    json!({"tenant": "acme", "id": 7})
}

pub fn refund(amount: impl Into<Value>) -> Value {
    json!({"tenant": "acme", "id": 7, "body": {"amount": amount.into()}})
}

pub fn get_order(gateway: &Gateway, server: &str) -> Rpc {
    gateway.call(server, "getOrder", order())
}
