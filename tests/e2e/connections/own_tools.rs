//! Each person's tools are listed with their own token. Until they have one, a source offers the tool for connecting.

use serde_json::{Value, json};
use toolgate_tests::{Events, Gateway, Session, UNKNOWN_TOOL, assert_has, merged, names};

use super::mcp_support::{CONNECT_TOOL, People, Protected, protected};
use super::support::link_in;

fn source(upstream: &Protected, changes: Value) -> Value {
    merged(json!({"name": "notes", "mcp": upstream.url(), "credential": {"user_oauth": {}}}), changes)
}

async fn listen(people: &People, gateway: &Gateway, person: &str) -> Events {
    let listen = gateway.rpc("a", "subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
    let mut events = listen.token(&people.token_of(person)).events().await;
    assert_eq!(events.next().await["method"], "notifications/subscriptions/acknowledged");
    events
}

#[tokio::test]
async fn only_the_persons_own_clients_are_told_on_any_replica() {
    let (people, upstream) = protected().await;
    let url = upstream.url();
    let (one, other) = (people.in_front_of(&url, json!({})).await, people.in_front_of(&url, json!({})).await);
    let (mut ann, mut bob) = (listen(&people, &other, "ann").await, listen(&people, &other, "bob").await);
    assert_eq!(people.tools(&other, "ann").await, CONNECT_TOOL);
    assert_eq!(upstream.mcp.count(), 0);

    people.connect(&one, "ann").await;
    assert_eq!(ann.next().await["method"], "notifications/tools/list_changed");
    assert_eq!(people.tools(&other, "ann").await, "only_ann whoami");
    assert_eq!(people.tools(&other, "bob").await, CONNECT_TOOL);
    people.disconnect(&one, "ann").await;
    assert_eq!(ann.next().await["method"], "notifications/tools/list_changed");
    assert_eq!(people.tools(&other, "ann").await, CONNECT_TOOL);

    other.signal("TERM");
    assert_eq!(bob.next().await["result"]["resultType"], "complete");
}

#[tokio::test]
async fn a_call_that_elicited_the_link_succeeds_when_it_is_repeated() {
    let (people, upstream) = protected().await;
    let gateway = people.in_front_of(&upstream.url(), json!({})).await;
    for (person, tool, outcome) in [("ann", CONNECT_TOOL, "is connected"), ("bob", "whoami", "bob")] {
        let call = gateway.call("a", tool, json!({})).token(&people.token_of(person));
        let call = call.capabilities(json!({"elicitation": {"url": {}}}));
        let asked = call.clone().await.result();
        let link = asked["inputRequests"]["connect"]["params"]["url"].as_str().unwrap();
        people.browser(person, &gateway).agree(link).await;
        let call = call.param("requestState", asked["requestState"].clone());
        assert_has(&call.param("inputResponses", json!({"connect": {"action": "accept"}})).await.success(), outcome);
    }
    assert_eq!(people.call(&gateway, "bob", "only_ann").await.error(), UNKNOWN_TOOL);
    assert_eq!(people.call(&gateway, "cat", "whoami").await.result()["isError"], true);
}

#[tokio::test]
async fn a_pasted_token_lists_the_tools_of_whichever_account_it_is() {
    let (people, upstream) = protected().await;
    let source = merged(source(&upstream, json!({"credential": null})), json!({"credential": {"user_token": {}}}));
    let gateway = people.gateway(json!({"a": people.server(json!({"sources": [source]}))})).await;
    let token = people.token_of("ann");
    let link = link_in(&people.call(&gateway, "ann", CONNECT_TOOL).await);
    for (pasted, tools) in
        [("mistyped", CONNECT_TOOL), ("work::1", "only_work whoami"), ("home::1", "only_home whoami")]
    {
        let mut browser = people.browser("ann", &gateway);
        let page = browser.open(&link).await;
        browser.submit(&page, json!({"decision": "allow", "token": pasted})).await;
        assert_eq!(names(&gateway.list("a").token(&token).await), tools);
        let result = gateway.call("a", CONNECT_TOOL, json!({})).token(&token).await.result();
        assert_eq!(result.to_string().contains("/connections/link/"), tools == CONNECT_TOOL);
    }
}

#[tokio::test]
async fn a_token_that_a_listing_is_refused_for_is_named_as_the_cause() {
    let (people, upstream) = protected().await;
    let source = json!({"mcp": upstream.url(), "credential": {"user_token": {}}});
    let gateway = people.gateway(json!({"a": people.server(json!({"sources": [source]}))})).await;
    let token = people.token_of("ann");
    let link = link_in(&people.call(&gateway, "ann", CONNECT_TOOL).await);
    let paste = async |pasted: &str| {
        let mut browser = people.browser("ann", &gateway);
        let page = browser.open(&link).await;
        browser.submit(&page, json!({"decision": "allow", "token": pasted})).await;
    };
    paste("mistyped").await;
    assert_has(&people.call(&gateway, "ann", CONNECT_TOOL).await.failure(), "token was refused");
    assert_eq!(gateway.rpc("a", "resources/list", json!({})).token(&token).await.result()["resources"], json!([]));
    let read = gateway.rpc("a", "resources/read", json!({"uri": "notes://1"})).token(&token).await;
    assert_has(&read.body, "does not accept the credential");

    // The client accepts the link at once, and its call waits for the new token.
    let call =
        gateway.call("a", CONNECT_TOOL, json!({})).token(&token).capabilities(json!({"elicitation": {"url": {}}}));
    let asked = call.clone().await.result();
    assert_has(&asked["inputRequests"].to_string(), "Your token was refused");
    let call = call.param("requestState", asked["requestState"].clone());
    let call = call.param("inputResponses", json!({"connect": {"action": "accept"}}));
    let (reply, ()) = tokio::join!(call.into_future(), paste("work::1"));
    assert_has(&reply.success(), "is connected");
}

#[tokio::test]
async fn the_tool_is_offered_to_whoever_could_be_granted_anything_of_the_source() {
    let (people, upstream) = protected().await;
    let restricted = json!({"prefix": "n_", "include": {"names": ["n_whoami"]}, "bind": {"org": {"claim": "sub"}}});
    let to = |person: &str, rule: Value| merged(json!({"claims": {"sub": person}}), rule);
    let server = people.server(json!({
        "sources": [source(&upstream, restricted), people.source(json!({"name": "orders", "prefix": "o_"}))],
        "allow": [
            to("ann", json!({"tools": {"names": ["n_whoami"]}, "when": "args.amount < 5"})),
            to("bob", json!({"resources": ["notes://*"]})),
            to("cat", json!({"tools": {"sources": ["orders"]}})),
            to("dan", json!({"tools": {"names": ["o_*"]}})),
            to("eve", json!({})),
        ],
        "deny": [to("eve", json!({"tools": {"sources": ["notes"]}})), {"tools": {"sources": ["notes"]}, "when": "args.force"}],
        "confirm": [{"tools": {"sources": ["notes"]}}],
    }));
    let gateway = people.gateway(json!({"a": server})).await;
    for person in ["ann", "bob"] {
        assert_eq!(people.tools(&gateway, person).await, "n_connect_account");
        link_in(&people.call(&gateway, person, "n_connect_account").await);
    }
    assert_eq!(people.call(&gateway, "ann", "o_unknown").await.error(), UNKNOWN_TOOL);
    for person in ["cat", "dan", "eve"] {
        assert!(!people.tools(&gateway, person).await.contains("connect"), "{person}");
        assert_eq!(people.call(&gateway, person, "n_connect_account").await.error(), UNKNOWN_TOOL);
    }
}

#[tokio::test]
async fn two_sources_without_a_prefix_each_offer_their_own() {
    let (people, upstream) = protected().await;
    let sources = [source(&upstream, json!({})), source(&upstream, json!({"name": "wiki"}))];
    let gateway = people.gateway(json!({"a": people.server(json!({"sources": sources}))})).await;
    assert_eq!(people.tools(&gateway, "ann").await, "connect_account_notes connect_account_wiki");
}

#[tokio::test]
async fn check_passes_and_the_lock_takes_the_tools_of_a_person_who_has_connected() {
    let (people, upstream) = protected().await;
    let servers = json!({"a": people.server(json!({"sources": [source(&upstream, json!({}))]}))});
    people.run(&people.config(servers.clone(), json!({})), "check", &[]).await.success();
    let config = people.config(servers.clone(), json!({"lock": "toolgate.lock"}));
    let lock = async |person| {
        people.run(&config, "lock", &["--token", &people.token_of(person)]).await.success();
        std::fs::read_to_string(people.folder().join("toolgate.lock")).unwrap()
    };
    assert!(!lock("ann").await.contains(CONNECT_TOOL));

    let gateway = people.gateway_with(servers, json!({"lock": "toolgate.lock"})).await;
    assert_eq!(gateway.get("/readyz").await.status, 200);
    people.connect(&gateway, "ann").await;
    assert_eq!(people.tools(&gateway, "ann").await, "");
    assert_has(&lock("ann").await, "only_ann");
    assert_has(&lock("bob").await, "only_ann");
    for (person, tool) in [("ann", "only_ann"), ("bob", CONNECT_TOOL)] {
        assert_has(&people.run(&config, "tools", &["--token", &people.token_of(person)]).await.success(), tool);
    }
}

#[tokio::test]
async fn an_older_clients_session_is_told_of_tools_prompts_and_resources() {
    let (people, upstream) = protected().await;
    let server = people.server(json!({"sessions": {}, "sources": [source(&upstream, json!({}))]}));
    let gateway = people.gateway(json!({"a": server})).await;
    let mut events = Session::open(&gateway, &people.token_of("ann")).await.listen(&gateway).await;
    people.connect(&gateway, "ann").await;
    for list in ["tools", "prompts", "resources"] {
        assert_eq!(events.next().await["method"], format!("notifications/{list}/list_changed"));
    }
}
