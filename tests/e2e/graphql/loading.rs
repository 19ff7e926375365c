//! Reading and checking operations and schemas.

use serde_json::{Value, json};
use toolgate_tests::{World, assert_has, serves};

use super::support::*;

async fn fault(world: &World, changes: Value) -> String {
    world.run(&world.config(servers(world, changes), json!({})), "check", &[]).await.failure()
}

#[tokio::test]
async fn a_faulty_operation_is_named_with_its_file_and_line() {
    let world = shop().await;
    let nested = |open: &str| format!("query A {{ order(key: {}", open.repeat(100_000));
    let many: String = (0..2001).map(|number| format!("query A{number} {{ __typename }}\n")).collect();
    let large = format!("fragment F on Query {{ orders(tenant: \"{}\") {{ id }} }}", "x".repeat(1 << 20));
    let repeated: String = (0..5).map(|number| format!("query A{number} {{ ...F }}\n")).collect();
    for (text, wanted) in [
        ("query A {\n  ordres { id }\n}", "shop.graphql:2:3: type `Query` does not have a field `ordres`"),
        ("\nquery A($t: Int!) { orders(tenant: $t) { id } }", "shop.graphql:2:"),
        ("query A { order(key: {id: 1}) { ...Lost } }", "cannot find fragment `Lost`"),
        ("query A { ...F } fragment F on Query { ...F }", "cannot reference itself"),
        ("query A($o: Order) { order(key: $o) { id } }", "input type"),
        ("query A { __typename }\nquery A { __typename }", "shop.graphql:2:7: the operation `A` is defined multiple"),
        ("query A {\n\n", "syntax error"),
        ("{ __typename }", "there is no query or mutation with a name"),
        ("", "shop.graphql:1:1"),
        (&nested("["), "limit"),
        (&nested("{a: "), "limit"),
        (&format!("query A($a: {}", "[".repeat(100_000)), "limit"),
        (&format!("query A {}", "{ a ".repeat(100_000)), "limit"),
        (&many, "at most 2000 operations"),
        (&(repeated + &large), "4 MiB with their fragments"),
    ] {
        world.write("shop.graphql", text);
        let message = fault(&world, json!({})).await;
        assert_has(&message, "servers.a.sources[0].operations: ");
        assert_has(&message, wanted);
    }
}

#[tokio::test]
async fn faulty_settings_are_refused() {
    let world = shop().await;
    for (changes, wanted) in [
        (json!({"operations": null}), "graphql: this needs `operations`"),
        (json!({"operations": []}), "the list names no document"),
        (json!({"operations": "lost.graphql"}), "operations: cannot read"),
        (json!({"operations": {"inline": {"query": "A"}}}), "GraphQL is given as text"),
        (json!({"operations": {"inline": "query A {\n lost }"}}), "operations: inline:2:2: "),
        (json!({"schema": {"inline": "type Query { a: Lost }"}}), "schema: inline:1:17: "),
        (json!({"schema": {"inline": "{}"}}), "no result of an introspection"),
        (json!({"refresh": "1m"}), "refresh: this is only for"),
        (json!({"base_url": world.api.url}), "base_url: this is only for"),
        (json!({"instructions": true}), "has no instructions"),
        (json!({"graphql": null, "mcp": world.api.url}), "operations: this is only for a source with `graphql`"),
    ] {
        assert_has(&fault(&world, changes).await, wanted);
    }
}

#[tokio::test]
async fn what_cannot_be_a_tool_is_skipped_with_a_reason() {
    let world = shop().await;
    world.write("shop.graphql", format!("{OPERATIONS}{{ __typename }}"));
    let output = world.run(&world.config(servers(&world, json!({})), json!({})), "check", &[]).await;
    let report = output.stderr.clone() + &output.success();
    assert_has(&report, "shop.graphql:17:14: Placed: a subscription has no single result");
    assert_has(&report, "an operation needs a name");
}

#[tokio::test]
async fn the_way_in_which_a_file_was_saved_makes_no_difference() {
    let world = shop().await;
    let list = async |changes| {
        world.run(&world.config(servers(&world, changes), json!({})), "tools", &["--json"]).await.success()
    };
    let plain = list(json!({})).await;
    assert_eq!(list(json!({"operations": {"inline": OPERATIONS}, "schema": {"inline": SCHEMA}})).await, plain);
    let for_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    world.write("shop.graphql", for_windows(OPERATIONS));
    world.write("schema.graphql", Vec::from_iter(for_windows(SCHEMA).encode_utf16().flat_map(u16::to_le_bytes)));
    assert_eq!(list(json!({})).await, plain);
}

#[tokio::test]
async fn files_are_followed_and_a_faulty_edit_changes_nothing() {
    let world = shop().await;
    let mut gateway = world.gateway(servers(&world, json!({}))).await;
    world.write("shop.graphql", "query Count { count }");
    gateway.log_with("does not have a field `count`").await;
    serves(&gateway, "a", &TOOLS).await;
    world.write("schema.graphql", "type Query { count: Int }");
    serves(&gateway, "a", &["Count"]).await;
}
