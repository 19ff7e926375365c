//! A real service, known only by introspection.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use toolgate_tests::{World, assert_has, peer, serves};

use super::support::{listed, servers};

const OPERATIONS: &str = "
query FindOrders($filter: Filter, $first: Int! = 5) { orders(filter: $filter, first: $first, legacy: true) { ...Asked } }
query Carriers { orders { id carrier } }
query GetOrder($key: OrderKey!) { order(key: $key) { ... on Node { id } } }
mutation Place($note: String!) { place(note: $note) { ...Asked ... on Refusal { reason } } }
fragment Asked on Order { asked }
";

#[tokio::test]
#[ignore = "needs node"]
async fn graphql_yoga_is_introspected_and_called() {
    let mut process = peer("graphql/yoga.ts").arg("0").stdout(Stdio::piped()).spawn().unwrap();
    let url = BufReader::new(process.stdout.as_mut().unwrap()).lines().next_line().await.unwrap().unwrap();
    let world = World::new().await;
    world.write("shop.graphql", OPERATIONS);
    let credential = json!({"bearer": {"file": world.write("token", "shop-token")}});
    let gateway =
        world.gateway(servers(&world, json!({"graphql": url, "schema": null, "credential": credential}))).await;
    serves(&gateway, "a", &["Carriers", "FindOrders", "GetOrder", "Place"]).await;
    let find = listed(&gateway, "FindOrders").await.to_string();
    for wanted in ["Finds orders.", "At most this many.", "SHIPPED: It has left the warehouse.", "rfc3339"] {
        assert_has(&find, wanted);
    }

    let asked = async |tool, arguments, pointer| -> Value {
        let result = gateway.call("a", tool, arguments).await.result();
        serde_json::from_str(result["structuredContent"].pointer(pointer).unwrap().as_str().unwrap()).unwrap()
    };
    let since = "2026-01-31T12:00:00Z";
    assert_eq!(
        asked("FindOrders", json!({"filter": {"state": "SHIPPED", "or": [{"since": since}]}}), "/orders/0/asked").await,
        json!({"filter": {"state": "SHIPPED", "or": [{"state": "OPEN", "since": since}]}, "first": 5, "legacy": true})
    );
    let note = json!({"note": "Grüße \") { id } }"});
    assert_eq!(asked("Place", note.clone(), "/place/asked").await, note);

    let partial = gateway.call("a", "Carriers", json!({})).await.result()["structuredContent"].clone();
    assert_eq!(partial["orders"], json!([{"id": "7", "carrier": null}]));
    assert_has(&partial["_notes"].to_string(), "at `orders.0.carrier` (DOWN)");
    let get = async |key| gateway.call("a", "GetOrder", json!({"key": key})).await.failure();
    assert_has(&get(json!({"id": "7"})).await, "The archive is closed");
    assert!(!get(json!({"id": "7", "number": 7})).await.contains("GraphQL service"));
}
