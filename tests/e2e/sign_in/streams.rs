//! A block or a revocation ends what the caller has open.

use serde_json::{Value, json};
use tokio::task::JoinHandle;
use toolgate_tests::sign_in::SignInWorld;
use toolgate_tests::{
    Answer, Events, FOREVER, Gateway, Reply, Session, SseClient, assert_has, eventually, get_order, initialize, order,
};

use super::steps::*;

/// One of each kind of stream, and a call that the API never answers.
struct Open {
    listener: Events,
    session_listener: Events,
    legacy_sse: Events,
    /// The stream of a call that waits for the person's confirmation.
    question: Events,
    call: JoinHandle<Reply>,
}

impl Open {
    async fn by(world: &SignInWorld, gateway: &Gateway, token: &str) -> Self {
        let wanted = json!({"notifications": {"toolsListChanged": true}});
        let mut listener = gateway.rpc("a", "subscriptions/listen", wanted).token(token).events().await;
        assert_eq!(listener.next().await["method"], "notifications/subscriptions/acknowledged");

        let session = Session::open(gateway, token).await;
        let session_listener = session.listen(gateway).await;
        let mut question = session.call(gateway, "deleteOrder").param("arguments", order()).events().await;
        assert_eq!(question.next().await["method"], "elicitation/create");

        let (client, mut legacy_sse) = SseClient::open(gateway, token).await;
        client.send(gateway, initialize()).await;
        assert_eq!(legacy_sse.next().await["id"], "opening");

        let before = world.api.count();
        let call = tokio::spawn(get_order(gateway, "a").token(token).into_future());
        eventually("the API has the call", async || world.api.count() > before).await;
        Self { listener, session_listener, legacy_sse, question, call }
    }

    async fn all_end(mut self, cause: &str) {
        assert_eq!(self.listener.next().await["result"]["resultType"], "complete");
        let mut last = Value::Null;
        while let Some((_, message)) = self.question.event().await {
            last = serde_json::from_str(&message).unwrap();
        }
        assert_has(&last["result"].to_string(), cause);
        for events in [self.listener, self.session_listener, self.legacy_sse] {
            events.ends().await;
        }
        let told = self.call.await.unwrap().failure();
        assert_has(&told, cause);
        assert_has(&told, "It may have run");
    }
}

fn with_every_stream() -> Value {
    json!({"sessions": {}, "legacy_sse": true, "confirm": [{"tools": {"names": ["deleteOrder"]}}]})
}

async fn start_with_stuck_api() -> (SignInWorld, Gateway) {
    let (world, gateway) = start_with_keys(with_every_stream()).await;
    world.api.answer(Answer::json(json!({})).after(FOREVER));
    (world, gateway)
}

#[tokio::test]
async fn a_block_ends_every_stream_of_its_caller_and_no_other() {
    let (world, gateway) = start_with_stuck_api().await;
    let of_ann = Open::by(&world, &gateway, &world.token("a", json!({"sub": "ann"}))).await;
    let mut of_bob = Open::by(&world, &gateway, &world.token("a", json!({"sub": "bob"}))).await;
    gateway.command("block --issuer corp --subject ann").await.success();
    of_ann.all_end("has blocked this caller").await;
    for record in gateway.audit(2).await {
        assert_eq!(record["subject"], "ann", "{record}");
    }

    let mut changes = with_every_stream();
    changes["deny"] = json!([{"tools": {"names": ["refundOrder"]}}]);
    gateway.rewrite_config(world.config(json!({"a": keyed_server(&world, changes)}), json!({})));
    for events in [&mut of_bob.listener, &mut of_bob.session_listener, &mut of_bob.legacy_sse] {
        assert_eq!(events.next().await["method"], "notifications/tools/list_changed");
    }
    assert!(!of_bob.call.is_finished());
}

#[tokio::test]
async fn revoking_a_key_ends_its_streams() {
    let (world, gateway) = start_with_stuck_api().await;
    let key = gateway.create_key("--server a --subject ci").await;
    let open = Open::by(&world, &gateway, &key).await;
    gateway.command(&format!("keys revoke {}", id_of(&key))).await.success();
    open.all_end("has been revoked").await;
}

#[tokio::test]
async fn revoking_a_sign_in_ends_its_streams() {
    let (world, gateway) = start_with_stuck_api().await;
    let (client, tokens) = world.sign_in(&gateway, "ann", "a").await;
    let open = Open::by(&world, &gateway, &tokens.access).await;
    assert_eq!(client.post(&gateway, "/revoke", json!({"token": tokens.refresh})).await.status, 200);
    open.all_end("has been revoked").await;
}

#[tokio::test]
async fn the_rest_of_a_batch_is_refused_and_audited() {
    let (world, gateway) = start_with_keys(json!({})).await;
    world.api.answer(Answer::json(json!({})).after(FOREVER));
    let params = json!({"name": "getOrder", "arguments": order()});
    let call = |id: u32| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params});
    let batch = get_order(&gateway, "a").revision("2025-03-26").raw_body(json!([call(1), call(2)]).to_string());
    let reply = tokio::spawn(batch.token(&world.token("a", json!({"sub": "ann"}))).into_future());
    eventually("the API has the first call", async || world.api.count() == 1).await;

    gateway.command("block --issuer corp --subject ann").await.success();
    let answers = reply.await.unwrap().message();
    assert_has(&answers[0]["result"].to_string(), "cut off");
    assert_has(&answers[1]["error"].to_string(), "has blocked this caller");
    let outcomes: Vec<Value> = gateway.audit(2).await.iter().map(|record| record["outcome"].clone()).collect();
    assert_eq!(outcomes, ["cancelled", "unauthenticated"]);
    assert_eq!(world.api.count(), 1);
}
