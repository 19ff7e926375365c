//! A shop, for which the mock API answers.

use serde_json::{Value, json};
use toolgate_tests::{Answer, Gateway, World, merged};

pub const SCHEMA: &str = r#"
"Where an order is."
enum State { OPEN "It has left." SHIPPED }
"A day, as in 2026-01-31."
scalar Date
input Line { sku: String!, quantity: Int! = 1, owner: String }
input Filter { state: State, since: Date, and: [Filter!] }
input Key @oneOf { id: ID, number: Int }
type Order @aws_iam { id: ID!, state: State, email: String }
type Query {
  "Lists orders."
  orders("Whose they are." tenant: String!, first: Int, filter: Filter): [Order!]
  order(key: Key!): Order
}
type Mutation { place(tenant: String!, lines: [Line!]!, total: Float): Order }
type Subscription { placed: Order }
"#;

pub const OPERATIONS: &str = "# The shop's operations.

# Finds orders,
# newest first.
query FindOrders(
  $tenant: String!
  # How many.
  $first: Int = 10
  $filter: Filter # Which ones.
) {
  orders(tenant: $tenant, first: $first, filter: $filter) { ...Summary }
}
query GetOrder($key: Key!) { order(key: $key) { id } }
mutation PlaceOrder($tenant: String!, $lines: [Line!]!, $total: Float) {
  place(tenant: $tenant, lines: $lines, total: $total) { id }
}
subscription Placed { placed { ...Unused } }
fragment Summary on Order { id ...Contact }
fragment Contact on Order { email }
fragment Unused on Order { state }
";

pub const TOOLS: [&str; 3] = ["FindOrders", "GetOrder", "PlaceOrder"];

pub async fn shop() -> World {
    let world = World::new().await;
    world.write("schema.graphql", SCHEMA);
    world.write("shop.graphql", OPERATIONS);
    world.api.answer(Answer::json(json!({"data": {"orders": []}})));
    world
}

pub fn source(world: &World, changes: Value) -> Value {
    let url = format!("{}/graphql", world.api.url);
    merged(json!({"graphql": url, "operations": "shop.graphql", "schema": "schema.graphql"}), changes)
}

/// The anonymous server `a`, of [`source`] with these changes.
pub fn servers(world: &World, changes: Value) -> Value {
    json!({"a": {"auth": "anonymous", "sources": [source(world, changes)]}})
}

pub async fn listed(gateway: &Gateway, name: &str) -> Value {
    let listing = gateway.list("a").await.result();
    listing["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == name).unwrap().clone()
}

pub fn order() -> Value {
    json!({"tenant": "acme", "lines": [{"sku": "A"}]})
}
