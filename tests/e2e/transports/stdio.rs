//! The protocol over `toolgate stdio`.

use serde_json::json;
use toolgate_tests::{LEGACY, binary, eventually, initialize};

use super::support::*;

#[tokio::test]
async fn both_eras_are_served_with_only_protocol_on_standard_output_and_audit_on_standard_error() {
    let world = world().await;
    let mut client = Piped::start(&world, json!({"audit": "stdout"}));
    let discovery = client.ask(modern(request(1, "server/discover", json!({})))).await;
    assert_eq!(discovery["result"]["capabilities"]["tools"], json!({"listChanged": true}));
    let result = client.ask(modern(call(2, "getOrder"))).await["result"].take();
    assert_eq!(
        (&result["resultType"], &result["structuredContent"]),
        (&json!("complete"), &json!({"at": "/tenants/t/orders/2"}))
    );
    assert_eq!(client.ask(call(3, "getOrder")).await["error"]["code"], -32602, "no era yet");
    assert_eq!(client.ask(ping()).await["result"], json!({}));

    client
        .send(&[initialize(), json!({"jsonrpc": "2.0", "method": "notifications/initialized"}), call(4, "getOrder")])
        .await;
    assert_eq!(client.next().await["result"]["protocolVersion"], LEGACY);
    let answer = client.next().await;
    assert_eq!((outcome(&answer), answer["result"].get("resultType")), ((4, true), None));
    assert!(client.finish().await.is_empty());
    assert_eq!(client.audit(), ["getOrder ok", "getOrder invalid", "getOrder ok"]);
}

#[tokio::test]
async fn requests_interleave_and_a_cancelled_one_gets_no_answer() {
    let world = world().await;
    let mut client = Piped::start(&world, json!({}));
    client.send(&[modern(call(STUCK, "getOrder")), modern(call(1, "getOrder"))]).await;
    assert_eq!(outcome(&client.next().await), (1, true));
    client.send(&[cancel(STUCK), cancel("unknown"), modern(call(STUCK, "getOrder")), cancel(STUCK)]).await;
    assert!(client.finish().await.is_empty());
    assert_eq!(client.audit()[..2], ["getOrder ok", "getOrder cancelled"]);
}

#[tokio::test]
async fn a_slow_call_becomes_a_task_that_the_next_process_reports() {
    let world = world().await;
    let config = world.config(servers(&world, json!({"task_after": "100ms"})), json!({}));
    let mut command = stdio_command(&binary(), &world, &config, &[]);
    command.env("TOOLGATE_TOKEN", world.token("a", json!({})));
    let with_tasks = |request| {
        let mut request = modern(request);
        let capabilities = &mut request["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"];
        capabilities["extensions"] = json!({"io.modelcontextprotocol/tasks": {}});
        request
    };
    let mut client = Piped::of(&mut command);
    let task = client.ask(with_tasks(call(STUCK, "getOrder"))).await;
    let get = with_tasks(request(1, "tasks/get", json!({"taskId": task["result"]["taskId"]})));
    assert_eq!(client.ask(get.clone()).await["result"]["status"], "working");
    assert!(client.finish().await.is_empty());
    assert_eq!(Piped::of(&mut command).ask(get).await["result"]["status"], "failed");
}

#[tokio::test]
async fn a_client_of_either_era_is_asked_to_confirm() {
    let world = world().await;
    let mut client = Piped::start(&world, json!({}));
    let mut retry = modern(call(1, "deleteOrder"));
    retry["params"]["requestState"] = client.ask(retry.clone()).await["result"]["requestState"].take();
    retry["params"]["inputResponses"] = json!({"confirm": {"action": "accept", "content": {"confirm": true}}});
    assert_eq!(outcome(&client.ask(retry).await), (1, true));
    assert_eq!(world.api.take_one().method, "DELETE");

    client.ask(initialize()).await;
    for (action, runs) in [("accept", true), ("decline", false)] {
        let question = client.ask(call(2, "deleteOrder")).await;
        assert_eq!(outcome(&client.ask(answer_to(&question, action)).await), (2, runs));
        assert_eq!(world.api.take().len(), usize::from(runs));
    }

    // At the end of input nobody can answer, so the call is refused without being waited for.
    let question = client.ask(call(3, "deleteOrder")).await;
    let [withdrawal, refusal] = client.finish().await.try_into().unwrap();
    assert_eq!((&withdrawal["params"]["requestId"], outcome(&refusal)), (&question["id"], (3, false)));
}

#[tokio::test]
async fn changes_are_told_to_an_older_client_and_to_each_subscription() {
    let world = world().await;
    let mut client = Piped::start(&world, json!({}));
    client.ask(initialize()).await;
    for id in ["kept", "dropped"] {
        let listen = request(id, "subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
        assert_eq!(client.ask(modern(listen)).await["params"]["_meta"][SUBSCRIPTION_ID], id);
    }
    client.send(&[cancel("dropped")]).await;
    client.ask(ping()).await;

    world.write("stdio.yaml", world.config(servers(&world, with_one_tool_less(json!({}))), json!({})).to_string());
    let notices = [client.next().await, client.next().await];
    assert!(notices.iter().all(|notice| notice["method"] == TOOLS_CHANGED), "{notices:?}");
    let mut told = notices.each_ref().map(|notice| notice["params"]["_meta"][SUBSCRIPTION_ID].as_str());
    told.sort();
    assert_eq!(told, [None, Some("kept")]);

    let rest = client.finish().await;
    let [cancelled, result] = &rest[..] else { panic!("{rest:?}") };
    assert_eq!((&cancelled["params"]["requestId"], &result["id"]), (&json!("kept"), &json!("kept")));
}

#[tokio::test]
async fn the_token_is_checked_on_each_request_and_its_file_is_followed() {
    let world = world().await;
    world.write("token", format!("Bearer {}\n", token_good_for(&world, 3600)));
    let config = world.config(servers(&world, json!({})), json!({}));
    let mut client = Piped::of(&mut stdio_command(&binary(), &world, &config, &["--token", "@token"]));
    for (seconds, code) in [(3600, json!(null)), (-3600, json!(401)), (7200, json!(null))] {
        world.write("token", token_good_for(&world, seconds));
        let has_code = async || client.ask(modern(call(1, "getOrder"))).await["error"]["code"] == code;
        eventually(&format!("the code is {code}"), has_code).await;
    }
    client.finish().await;
    assert!(client.audit().contains(&"getOrder unauthenticated".to_owned()), "{}", client.log());
}

#[tokio::test]
async fn what_cannot_be_served_is_said_at_the_start() {
    let world = world().await;
    let one = world.config(servers(&world, json!({})), json!({}));
    let two = world.config(json!({"a": world.server(json!({})), "b": world.server(json!({}))}), json!({}));
    let foreign = world.token("b", json!({}));
    for (config, arguments, said) in [
        (&one, &[][..], "TOOLGATE_TOKEN"),
        (&one, &["--token", &foreign], "aud"),
        (&one, &["--server", "b"], "no such server"),
        (&two, &[], "--server"),
    ] {
        let output = world.run(config, "stdio", arguments).await;
        assert!(output.code == 1 && output.stdout.is_empty() && output.stderr.contains(said), "{said}: {output:?}");
    }
}

#[tokio::test]
async fn a_key_is_taken_and_a_block_cuts_off_its_call_and_refuses_the_next() {
    let world = world().await;
    let servers = servers(&world, json!({"auth": {"api_keys": true}}));
    let gateway = world.gateway(servers.clone()).await;
    let key = gateway.create_key("--server a --subject ci").await;
    let mut command = stdio_command(&binary(), &world, &world.config(servers, json!({})), &["--token", &key]);
    let mut client = Piped::of(&mut command);
    assert_eq!(outcome(&client.ask(modern(call(1, "getOrder"))).await), (1, true));
    client.send(&[modern(call(STUCK, "getOrder"))]).await;
    eventually("the API has both calls", async || world.api.count() == 2).await;

    gateway.command("block --issuer api-key --subject ci").await.success();
    assert_eq!(outcome(&client.next().await), (STUCK.into(), false));
    let refusal = client.ask(modern(call(2, "getOrder"))).await;
    assert!(refusal["error"]["message"].as_str().unwrap().contains("is blocked"), "{refusal}");
    assert_eq!(world.api.count(), 2);
}
