//! Search finds the plain thing.

use std::path::Path;

use serde_json::{Value, json};
use toolgate_tests::{Gateway, World, merged, published};

use super::support::found;

async fn search_in(world: &World, spec: Value) -> Gateway {
    let server = merged(world.open_server(json!({"openapi": spec})), json!({"listing": "search"}));
    world.gateway(json!({"s": server})).await
}

async fn best_five(gateway: &Gateway, query: &str) -> Vec<String> {
    found(gateway.call("s", "search_tools", json!({"query": query, "limit": 5}))).await
}

#[tokio::test]
async fn the_plain_tool_comes_before_longer_ones_that_have_the_same_words() {
    // The tool that is wanted comes last among its like, so that its position does not help it.
    let operations = [
        ("post /tickets/{id}/comments", "createTicketComment", "Create a comment on a ticket"),
        ("post /ticket-templates", "createTicketTemplate", "Create a ticket template for new tickets"),
        ("post /legacy/tickets", "createTicketOld", "Create a ticket"),
        ("post /tickets", "addOne", "Create a ticket"),
        ("get /tickets/{id}/watchers", "listTicketWatchers", "List a ticket's watchers"),
        ("get /tickets/{id}", "tickets_retrieve", "Ticket Viewset"),
        ("get /tickets", "tickets_index", "Ticket Viewset"),
        ("delete /tickets/{id}", "tickets_destroy", "Ticket Viewset"),
        ("patch /tickets/{id}", "tickets_partial_update", "Ticket Viewset"),
        ("post /flow_runs/filter", "read_flow_runs_flow_runs_filter_post", "Read Flow Runs"),
        ("post /flows", "create_flow_flows_post", "Create Flow"),
        ("post /flows/filter", "read_flows_flows_filter_post", "Read Flows"),
        ("get /users", "listUsers", "List users"),
        ("get /user", "getAuthenticated", "Get the authenticated user"),
        ("post /repositories", "newRepository", "Create a repository"),
        ("post /orders", "place", "Create a purchase order"),
    ];
    let mut paths = json!({});
    for (endpoint, id, summary) in operations {
        let (method, path) = endpoint.split_once(' ').unwrap();
        paths[path][method] = json!({"operationId": id, "summary": summary, "deprecated": id.ends_with("Old")});
    }
    let body = json!({"properties": {"state": {"enum": ["open", "closed"]}}});
    paths["/tickets/{id}"]["patch"]["requestBody"] = json!({"content": {"application/json": {"schema": body}}});
    let world = World::new().await;
    let spec = json!({"openapi": "3.1.0", "info": {"title": "Desk", "version": "1"}, "paths": paths});
    let gateway = search_in(&world, json!(world.write("desk.json", spec.to_string()))).await;

    for (query, tool) in [
        ("create ticket", "addOne"),
        ("list tickets", "tickets_index"),
        ("get a ticket", "tickets_retrieve"),
        ("get rid of a ticket", "tickets_destroy"),
        ("close a ticket", "tickets_partial_update"),
        ("ticket watchers", "listTicketWatchers"),
        ("list flows", "read_flows_flows_filter_post"),
        ("Who am I?", "getAuthenticated"),
        ("new repo", "newRepository"),
        ("create a PO", "place"),
    ] {
        assert_eq!(best_five(&gateway, query).await[0], tool, "{query}");
    }
    for query in ["", "the", "zebra"] {
        assert_eq!(best_five(&gateway, query).await, [""; 0], "{query}");
    }
}

/// Each file of `queries` is named after a published spec. A line is a model-written query, and the model-labelled
/// tools that answer it. A third are in everyday words that the spec does not use.
#[tokio::test]
#[ignore = "needs TOOLGATE_SPECS"]
async fn queries_find_their_tools_in_published_specs() {
    let world = World::new().await;
    let mut shares_in_five = Vec::new();
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("e2e/catalogues/queries").read_dir().unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let gateway = search_in(&world, json!(world.write(name, published(&format!("{name}.gz"))))).await;
        let mut ranks = Vec::new();
        for line in std::fs::read_to_string(&path).unwrap().lines() {
            let (query, tools) = line.rsplit_once(": ").unwrap();
            let best = best_five(&gateway, query).await;
            ranks.push(best.iter().position(|found| tools.split(' ').any(|tool| tool == found)));
        }
        let share = |depth| ranks.iter().flatten().filter(|rank| **rank < depth).count() as f64 / ranks.len() as f64;
        println!("{name}: first {:.2}, among five {:.2}", share(1), share(5));
        assert!(share(1) >= 0.7 && share(5) >= 0.85, "{name}");
        shares_in_five.push(share(5));
    }
    assert!(shares_in_five.iter().sum::<f64>() >= 0.9 * shares_in_five.len() as f64);
}
