//! A second person's approval, from the side of the caller.

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolgate_tests::{
    Answer, Gateway, LEGACY, MockApi, PUBLIC_URL, PostgresServer, Rpc, World, assert_has, consented, eventually,
    mcp_tool, merged, order, refund, serve_mcp,
};

const WAITS: &str = "needs a second person's approval";

fn by_group(group: &str) -> Value {
    json!({"by": {"claims": {"groups": group}}})
}

/// Refunds over 500 need someone in finance.
fn rule(changes: Value) -> Value {
    let large_refunds = json!({"tools": {"names": ["refundOrder"]}, "when": "args.body.amount > 500"});
    merged(merged(large_refunds, by_group("finance")), changes)
}

fn servers(world: &World, changes: Value) -> Value {
    json!({"a": world.server(merged(json!({"approve": [rule(json!({}))]}), changes))})
}

async fn start(changes: Value) -> (World, Gateway) {
    let world = World::new().await;
    let gateway = world.gateway(servers(&world, changes)).await;
    (world, gateway)
}

fn call(world: &World, gateway: &Gateway, tool: &str, arguments: Value) -> Rpc {
    gateway.call("a", tool, arguments).token(&world.token("a", json!({})))
}

fn large_refund(world: &World, gateway: &Gateway) -> Rpc {
    call(world, gateway, "refundOrder", refund(900))
}

fn id_in(text: &str) -> String {
    let (_, rest) = text.split_once(&format!("{PUBLIC_URL}/approvals/")).unwrap_or_else(|| panic!("no link: {text}"));
    rest.split(' ').next().unwrap().to_owned()
}

/// The id of the request that the call waits for.
async fn asks(call: Rpc) -> String {
    id_in(&call.await.failure())
}

/// Returns the status. The approver is Carol of finance, with these changes.
async fn decide(world: &World, gateway: &Gateway, id: &str, approver: Value, decision: &str) -> u16 {
    let carol = json!({"aud": format!("{PUBLIC_URL}/approvals"), "sub": "carol", "groups": ["finance"]});
    let request = gateway.http.post(format!("{}/approvals/{id}", gateway.base));
    let request = request.bearer_auth(world.issuer.token(merged(carol, approver)));
    let body = json!({"decision": decision, "reason": "No invoice matches"}).to_string();
    request.header("content-type", "application/json").body(body).send().await.unwrap().status().as_u16()
}

async fn approve(world: &World, gateway: &Gateway, call: Rpc) -> String {
    let id = asks(call).await;
    assert_eq!(decide(world, gateway, &id, json!({}), "allow").await, 200);
    id
}

/// Applies an edit of the server `a`, and returns once it is served.
async fn edit(world: &World, gateway: &Gateway, changes: Value) {
    let marker = changes.to_string();
    gateway.rewrite_config(world.config(servers(world, merged(changes, json!({"instructions": marker}))), json!({})));
    let discover = gateway.rpc("a", "server/discover", json!({})).token(&world.token("a", json!({})));
    eventually("the edit applies", async || discover.clone().await.result()["instructions"] == marker).await;
}

#[tokio::test]
async fn a_call_waits_for_its_approval_and_then_runs_once() {
    let (world, gateway) = start(json!({})).await;
    call(&world, &gateway, "refundOrder", refund(500)).await.success();
    world.api.take_one();

    let large = call(&world, &gateway, "refundOrder", merged(refund(900), json!({"tenant": "kept-from-the-file"})));
    let id = asks(large.clone()).await;
    assert_eq!(asks(large.clone().revision(LEGACY)).await, id);
    assert_eq!(decide(&world, &gateway, &id, json!({}), "allow").await, 200);
    assert_eq!(world.api.count(), 0);
    large.clone().await.success();
    assert_eq!(world.api.take_one().json(), json!({"amount": 900}));
    assert_ne!(asks(large).await, id);

    let lines = gateway.audit(5).await;
    let outcomes: Vec<_> = lines.iter().map(|line| line["outcome"].as_str().unwrap()).collect();
    assert_eq!(outcomes, ["ok", "awaiting_approval", "awaiting_approval", "ok", "awaiting_approval"]);
    assert_eq!((&lines[1]["decision"], &lines[1]["rule"]), (&json!("ask"), &json!("approve[0]")));
    let approved = gateway.audit_lines().into_iter().filter(|line| line["approved_by"]["subject"] == "carol");
    assert_eq!(approved.map(|line| line["outcome"].clone()).collect::<Value>(), json!(["started", "ok"]));
    assert_eq!(gateway.audit_events("approval_requested", 2).await[0]["approval"], id);

    for file in ["toolgate.db", "toolgate.db-wal"] {
        let stored = std::fs::read(world.folder().join(file)).unwrap();
        assert!(!String::from_utf8_lossy(&stored).contains("kept-from-the-file"));
    }
}

#[tokio::test]
async fn the_same_call_is_the_arguments_as_they_would_be_sent() {
    let world = World::new().await;
    let source = world.source(json!({"bind": {"tenant": {"claim": "org"}}}));
    let gateway = world.gateway(servers(&world, json!({"sources": [source]}))).await;
    let written = |caller: Value, arguments: &str| {
        let call = gateway.call("a", "refundOrder", json!("HERE")).token(&world.token("a", caller));
        let body = call.body().to_string().replace("\"HERE\"", arguments);
        call.raw_body(body)
    };
    let (acme, first) = (|| json!({"org": "acme"}), r#"{"id":7,"body":{"amount":900.1}}"#);
    let id = approve(&world, &gateway, written(acme(), first)).await;
    for other in [
        written(json!({"org": "other"}), first),
        written(json!({"org": "acme", "sub": "bob"}), first),
        written(acme(), r#"{"id":8,"body":{"amount":900.1}}"#),
        written(acme(), r#"{"id":7,"body":{"amount":900.10000000000000000001}}"#),
    ] {
        assert_ne!(asks(other).await, id);
    }
    assert_eq!(world.api.count(), 0);
    written(acme(), r#"{ "body": {"\u0061mount": 900.1}, "id": "7" }"#).await.success();
    assert_eq!(world.api.take_one().target, "/tenants/acme/orders/7/refund");
}

#[tokio::test]
async fn a_failed_call_spends_its_approval_and_a_rate_limited_one_does_not() {
    let (world, gateway) = start(json!({"rate_limits": [{"per": "caller", "requests": 1, "window": "1h"}]})).await;
    let id = approve(&world, &gateway, large_refund(&world, &gateway)).await;
    call(&world, &gateway, "getOrder", order()).await.success();
    assert_eq!(large_refund(&world, &gateway).await.status, 429);

    edit(&world, &gateway, json!({})).await;
    world.api.take();
    world.api.answer(Answer::empty(500));
    assert_has(&large_refund(&world, &gateway).await.failure(), "500");
    assert_ne!(asks(large_refund(&world, &gateway)).await, id);
    assert_eq!(world.api.count(), 1);
}

#[tokio::test]
async fn a_rejection_stands_with_its_reason_until_the_request_expires() {
    let (world, gateway) = start(json!({"approve": [rule(json!({"expires": "6s"}))]})).await;
    let (rejected, unused) = (large_refund(&world, &gateway), call(&world, &gateway, "refundOrder", refund(901)));
    approve(&world, &gateway, unused.clone()).await;
    let id = asks(rejected.clone()).await;
    assert_eq!(decide(&world, &gateway, &id, json!({}), "deny").await, 200);
    assert_ne!(decide(&world, &gateway, &id, json!({}), "allow").await, 200);
    assert_has(&rejected.clone().await.failure(), "Their reason: No invoice matches");
    eventually("it is requested anew", async || rejected.clone().await.failure().contains(WAITS)).await;
    asks(unused).await;
    assert_eq!(world.api.count(), 0);
}

#[tokio::test]
async fn an_approver_satisfies_every_rule_that_the_call_matches() {
    let (world, gateway) = start(json!({"approve": [rule(json!({})), by_group("managers")]})).await;
    let id = asks(large_refund(&world, &gateway)).await;
    for (groups, status) in
        [(json!(["finance"]), 404), (json!(["managers"]), 404), (json!(["finance", "managers"]), 200)]
    {
        assert_eq!(decide(&world, &gateway, &id, json!({"groups": groups}), "allow").await, status);
    }
    large_refund(&world, &gateway).await.success();
}

#[tokio::test]
async fn the_rules_of_the_moment_decide_whose_approval_counts() {
    let (world, gateway) = start(json!({})).await;
    let (approved, pending) = (large_refund(&world, &gateway), call(&world, &gateway, "refundOrder", refund(901)));
    let (approved_id, pending_id) = (approve(&world, &gateway, approved.clone()).await, asks(pending.clone()).await);

    let treasury = json!({"approve": [rule(by_group("treasury"))]});
    edit(&world, &gateway, treasury.clone()).await;
    assert_ne!(asks(approved).await, approved_id);
    assert_eq!(asks(pending.clone()).await, pending_id);
    assert_eq!(decide(&world, &gateway, &pending_id, json!({}), "allow").await, 404);
    assert_eq!(decide(&world, &gateway, &pending_id, json!({"groups": ["treasury"]}), "allow").await, 200);

    edit(&world, &gateway, merged(treasury.clone(), json!({"deny": [{"when": "args.id == 7"}]}))).await;
    assert_has(&pending.clone().await.failure(), "forbids it");
    edit(&world, &gateway, treasury).await;
    gateway.command("block --issuer corp --subject carol").await.success();
    let as_carol = gateway.list("a").token(&world.token("a", json!({"sub": "carol"})));
    eventually("the block holds", async || as_carol.clone().await.status == 403).await;
    assert_ne!(asks(pending).await, pending_id);
    assert_eq!(world.api.count(), 0);
}

#[tokio::test]
async fn whoever_made_a_key_cannot_approve_its_calls() {
    let (world, gateway) = start(json!({"auth": {"issuers": ["corp"], "api_keys": true}})).await;
    let with_key_of = async |maker: &str| {
        let key = gateway.create_key(&format!("--server a --subject ci --created-by {maker}")).await;
        gateway.call("a", "refundOrder", refund(900)).token(&key)
    };
    let (carols, daves) = (with_key_of("carol").await, with_key_of("dave").await);
    let id = asks(carols).await;
    for (approver, status) in [("carol", 403), ("ci", 403), ("dave", 200)] {
        assert_eq!(decide(&world, &gateway, &id, json!({"sub": approver}), "allow").await, status, "{approver}");
    }
    assert_ne!(asks(daves).await, id);
    assert_has(&gateway.command("keys list --json").await.success(), r#""created_by": "carol""#);
}

#[tokio::test]
async fn a_rule_matches_where_its_claim_is_withheld_or_its_condition_fails() {
    let of_interns = merged(by_group("finance"), json!({"claims": {"groups": "interns"}}));
    let unreadable = merged(by_group("finance"), json!({"tools": {"methods": ["POST"]}, "when": "claims.level < 3"}));
    let (world, gateway) = start(json!({"approve": [of_interns, unreadable]})).await;
    let read = call(&world, &gateway, "getOrder", order());
    read.clone().await.success();
    asks(read.token(&world.token("a", json!({"hasgroups": true})))).await;
    asks(large_refund(&world, &gateway)).await;
}

#[tokio::test]
async fn the_user_confirms_a_call_once_it_is_approved() {
    let (world, gateway) = start(json!({"confirm": [{"tools": {"methods": ["POST"]}}]})).await;
    assert_has(&large_refund(&world, &gateway).revision(LEGACY).await.failure(), "cannot be asked");
    let large = large_refund(&world, &gateway).capabilities(json!({"elicitation": {}}));
    approve(&world, &gateway, large.clone()).await;

    let state = large.clone().await.result()["requestState"].take();
    let declined = large.clone().param("requestState", state);
    assert_has(
        &declined.param("inputResponses", json!({"confirm": {"action": "decline"}})).await.failure(),
        "declined",
    );
    let agreed = consented(large.clone()).await(large);
    agreed.clone().await.success();
    asks(agreed).await;
    assert_eq!(world.api.count(), 1);
}

#[tokio::test]
async fn one_approval_covers_each_round_of_an_upstreams_questions_once() {
    let (world, upstream) = (World::new().await, MockApi::start().await);
    let form = json!({"message": "Why?", "requestedSchema": {"type": "object", "properties": {}}});
    let requests = json!({"why": {"method": "elicitation/create", "params": form}});
    let answer_with = |result| serve_mcp(&upstream, json!([mcp_tool("wipe", "Wipes.")]), json!({"result": result}));
    answer_with(json!({"resultType": "input_required", "inputRequests": requests, "requestState": "its own"}));
    let changes = json!({"sources": [{"mcp": upstream.url}], "approve": [by_group("finance")]});
    let gateway = world.gateway(servers(&world, changes)).await;
    let wipe = call(&world, &gateway, "wipe", json!({})).capabilities(json!({"elicitation": {}}));
    approve(&world, &gateway, wipe.clone()).await;

    let state = wipe.clone().await.result()["requestState"].take();
    asks(wipe.clone()).await;
    answer_with(json!({"content": [{"type": "text", "text": "wiped"}]}));
    let answered = wipe.param("requestState", state).param("inputResponses", json!({"why": {"action": "accept"}}));
    assert_eq!(answered.clone().await.success(), "wiped");
    assert_has(&answered.await.failure(), "has just been used");
    let calls = upstream.take().into_iter().map(|seen| seen.json()).filter(|sent| sent["method"] == "tools/call");
    assert_eq!(calls.map(|sent| sent["params"]["requestState"].clone()).collect::<Value>(), json!([null, "its own"]));
}

#[tokio::test]
async fn search_mode_and_the_command_line_share_an_approval() {
    let (world, gateway) = start(json!({"listing": "search"})).await;
    let through_search = json!({"name": "refundOrder", "arguments": refund(900)});
    let id = asks(call(&world, &gateway, "call_write_tool", through_search)).await;
    let line = format!("call --token {} refundOrder {}", world.token("a", json!({})), refund(900));
    assert_eq!(id_in(&gateway.command(&line).await.stdout), id);
    assert_eq!(decide(&world, &gateway, &id, json!({}), "allow").await, 200);
    gateway.command(&line).await.success();
    assert_ne!(asks(large_refund(&world, &gateway)).await, id);
    assert_eq!(world.api.count(), 1);
}

#[tokio::test]
async fn what_one_caller_has_pending_is_bounded() {
    let (world, gateway) = start(json!({})).await;
    let of = |amount: u32| call(&world, &gateway, "refundOrder", refund(amount));
    let first = asks(of(900)).await;
    let replies = join_all((901..925).map(|amount| of(amount).into_future())).await;
    assert_eq!(replies.iter().filter(|reply| reply.failure().contains("too many wait")).count(), 5);
    assert_eq!(asks(of(900)).await, first);
    let as_bob = |call: Rpc| call.token(&world.token("a", json!({"sub": "bob"})));
    asks(as_bob(of(900))).await;
    let huge = merged(refund(900), json!({"tenant": "x".repeat(1 << 20)}));
    assert_has(&as_bob(gateway.call("a", "refundOrder", huge)).await.failure(), "at most 1 MiB");
}

#[tokio::test]
async fn explain_and_test_know_the_decision_and_store_nothing() {
    let world = World::new().await;
    let config = world.config(servers(&world, json!({})), json!({}));
    let explained = world.run(&config, "explain", &["--claims", "{}", "refundOrder", &refund(900).to_string()]).await;
    let explained = explained.success();
    for line in ["Decision: approve", "Rule: approve[0] at cli.yaml:", r#"with the claims {"groups":"finance"}"#] {
        assert_has(&explained, line);
    }
    let case = |amount: u32, expect| json!({"caller": "ann", "tool": "refundOrder", "arguments": refund(amount), "expect": expect});
    world.write(
        "cases.yaml",
        json!({"callers": {"ann": {}}, "cases": [case(900, "approve"), case(5, "allow")]}).to_string(),
    );
    assert_has(&world.run(&config, "test", &["cases.yaml"]).await.success(), "2 passed");
    assert!(!world.folder().join("toolgate.db").exists());
}

#[tokio::test]
async fn a_rule_that_could_not_protect_is_refused() {
    let world = World::new().await;
    let with_rule = |changes| servers(&world, json!({"approve": [rule(changes)]}));
    for (servers, why) in [
        (with_rule(json!({"tools": {"names": ["refundOrdr"]}})), "Did you mean `refundOrder`?"),
        (with_rule(json!({"by": null})), "`by`"),
        (with_rule(json!({"by": {"claims": {"groups": []}}})), "by.claims.groups"),
        (with_rule(json!({"expires": "0s"})), "at least 1s"),
        (with_rule(json!({"prompts": ["*"]})), "prompts"),
        (servers(&world, json!({"auth": "anonymous"})), "cannot have this"),
        (servers(&world, json!({"auth": {"issuers": [], "api_keys": true}})), "cannot have this"),
        (merged(with_rule(json!({})), json!({"b": world.server(json!({}))})), "state `auth.claims`"),
    ] {
        assert_has(&world.run(&world.config(servers, json!({})), "check", &[]).await.failure(), why);
    }
}

#[tokio::test]
async fn a_rule_of_a_refused_edit_holds_calls_back() {
    let (world, gateway) = start(json!({"approve": [merged(by_group("finance"), json!({"when": "false"}))]})).await;
    gateway.rewrite_config(world.config(servers(&world, json!({"mistyped": true})), json!({})));
    eventually("the rule applies", async || large_refund(&world, &gateway).await.body.contains(WAITS)).await;
    approve(&world, &gateway, large_refund(&world, &gateway)).await;
    large_refund(&world, &gateway).await.success();

    let (world, gateway) = start(json!({"auth": "anonymous", "approve": []})).await;
    gateway.rewrite_config(world.config(servers(&world, json!({"auth": "anonymous"})), json!({})));
    let anonymous = gateway.call("a", "refundOrder", refund(900));
    eventually("the rule applies", async || anonymous.clone().await.body.contains("nobody can give")).await;
}

#[tokio::test]
async fn nobody_approves_on_a_server_without_claims_once_it_shares_its_issuer() {
    let world = World::new().await;
    std::fs::create_dir(world.folder().join("servers")).unwrap();
    let gateway = world.gateway_with(servers(&world, json!({})), json!({"servers_dir": "servers"})).await;
    let id = asks(large_refund(&world, &gateway)).await;
    let source = world.source(json!({"openapi": "../orders.yaml"}));
    let other = world.write("servers/b.yaml", world.server(json!({"sources": [source]})).to_string());
    let listing = gateway.list("b").token(&world.token("b", json!({})));
    eventually("the other server is served", async || listing.clone().await.status == 200).await;
    call(&world, &gateway, "getOrder", order()).await.success();
    assert_eq!(decide(&world, &gateway, &id, json!({}), "allow").await, 404);

    std::fs::remove_file(other).unwrap();
    eventually("it can be approved", async || decide(&world, &gateway, &id, json!({}), "allow").await == 200).await;
    large_refund(&world, &gateway).await.success();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn racing_replicas_give_one_link_and_run_one_call_and_none_while_the_database_is_down() {
    let (world, mut postgres) = (World::new().await, PostgresServer::running().await);
    world.write("database.url", postgres.url());
    world.write("state.key", "k".repeat(32));
    let shared = json!({"database": {"postgres_url": {"file": "database.url"}}, "state_keys": [{"file": "state.key"}]});
    let replica = || world.gateway_with(servers(&world, json!({})), shared.clone());
    let (one, other) = tokio::join!(replica(), replica());
    let race = |amount: u32| {
        let calls =
            [&one, &other].repeat(8).into_iter().map(|replica| call(&world, replica, "refundOrder", refund(amount)));
        join_all(calls.map(Rpc::into_future).collect::<Vec<_>>())
    };
    for amount in 901..905 {
        let ids: Vec<String> = race(amount).await.iter().map(|reply| id_in(&reply.failure())).collect();
        assert!(ids.iter().all(|id| *id == ids[0]), "{ids:?}");
        let decisions =
            join_all([&one, &other].map(|replica| decide(&world, replica, &ids[0], json!({}), "allow"))).await;
        assert_eq!(decisions.iter().filter(|status| **status == 200).count(), 1);
        let replies = race(amount).await;
        assert_eq!(replies.iter().filter(|reply| reply.result()["isError"] == false).count(), 1);
        assert_eq!(world.api.take_one().json(), json!({"amount": amount}));
    }

    approve(&world, &one, large_refund(&world, &one)).await;
    postgres.stop();
    assert_has(&large_refund(&world, &other).await.failure(), "cannot be checked just now");
    call(&world, &other, "getOrder", order()).await.success();
    assert_eq!(world.api.take_one().method, "GET");
    postgres.start().await;
    eventually("the call runs", async || large_refund(&world, &other).await.result()["isError"] == false).await;
    world.api.take_one();
}
