//! Sessions that replicas share through a real Redis.

use serde_json::{Value, json};
use toolgate_tests::{Answer, Events, Gateway, RedisServer, Session, SseClient, World, eventually, initialize};

use super::support::*;

pub async fn start(sessions: Value) -> (World, RedisServer, [Gateway; 2]) {
    let world = world().await;
    let redis = RedisServer::running(world.folder()).await;
    let changes = json!({"store": world.store(&redis.url())});
    let servers = servers(&world, json!({"sessions": sessions, "legacy_sse": true}));
    let replica = || world.gateway_with(servers.clone(), changes.clone());
    let replicas = [replica().await, replica().await];
    (world, redis, replicas)
}

/// A call on `asking` is confirmed by a POST to `answered`.
async fn confirm(session: &Session, asking: &Gateway, answered: &Gateway) {
    let mut events = session.stream(asking, call(1, "deleteOrder")).await;
    session.post(answered, answer_to(&events.next().await, "accept")).await;
    assert_eq!(outcome(&events.next().await), (1, true));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn any_replica_takes_a_session_s_requests_answers_cancellations_stream_and_end() {
    let (world, _redis, [first, second]) = start(json!({"max": 1})).await;
    let session = Session::open(&first, &token_of(&world, "ann")).await;
    assert_eq!(Session::opening(&second, &session.token).await.status, 429);
    assert_eq!(Session { token: token_of(&world, "bob"), ..session.clone() }.post(&second, ping()).await.status, 404);
    confirm(&session, &second, &first).await;

    let stuck = tokio::spawn(session.post(&first, call(STUCK, "getOrder")).open());
    eventually("the API has the call", async || world.api.count() == 2).await;
    session.post(&second, cancel(STUCK)).await;
    Events::of(stuck.await.unwrap()).ends().await;

    let older = session.listen(&first).await;
    let newer = session.listen(&second).await;
    older.ends().await;
    assert_eq!(session.delete(&first).await, 200);
    newer.ends().await;
    assert_eq!(session.post(&second, ping()).await.status, 404);
    Session::open(&second, &session.token).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn an_idle_session_lapses_and_makes_room() {
    let (world, _redis, [first, second]) = start(json!({"max": 1, "idle_timeout": "1s"})).await;
    let session = Session::open(&first, &token_of(&world, "ann")).await;
    eventually("there is room", async || Session::opening(&second, &session.token).await.status == 200).await;
    assert_eq!(session.post(&first, ping()).await.status, 404);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_post_of_http_with_sse_may_land_on_a_replica_that_does_not_hold_the_stream() {
    let (world, _redis, [holder, other]) = start(json!({})).await;
    let (client, mut events) = SseClient::open(&holder, &token_of(&world, "ann")).await;
    client.send(&other, initialize()).await;
    assert_eq!(events.next().await["id"], "opening");
    client.send(&other, call(1, "deleteOrder")).await;
    client.send(&holder, answer_to(&events.next().await, "accept")).await;
    assert_eq!(outcome(&events.next().await), (1, true));
    drop(events);
    eventually("the session has ended", async || client.post(&other, ping()).await.status == 404).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn an_outage_suspends_sessions_and_leaves_stateless_calls_alone() {
    let (world, mut redis, [first, second]) = start(json!({})).await;
    let session = Session::open(&first, &token_of(&world, "ann")).await;
    let becomes = async |status: u16| {
        for replica in [&first, &second] {
            eventually(&format!("a ping gets {status}"), async || session.post(replica, ping()).await.status == status)
                .await;
        }
    };
    redis.signal("STOP");
    becomes(503).await;
    let refusal = Session::opening(&first, &session.token).await;
    assert_eq!((refusal.status, refusal.header("retry-after")), (503, "1"));
    first.call("a", "getOrder", order(1)).token(&session.token).await.success();

    redis.signal("CONT");
    becomes(200).await;
    confirm(&session, &first, &second).await;

    // This Redis keeps nothing on disk.
    redis.stop().await;
    redis.start("").await;
    becomes(404).await;
    confirm(&Session::open(&first, &session.token).await, &second, &first).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_result_too_large_for_redis_is_an_error_and_the_stream_goes_on() {
    let (world, _redis, [holder, other]) = start(json!({})).await;
    let (client, mut events) = SseClient::open(&holder, &token_of(&world, "ann")).await;
    // Each quote is escaped.
    world.api.answer(Answer::bytes("text/plain", "\"".repeat(9 << 20)));
    client.send(&other, call(1, "getOrder")).await;
    assert!(events.next().await["error"]["message"].as_str().unwrap().contains("at most 16"));
    client.send(&other, ping()).await;
    assert_eq!(events.next().await["result"], json!({}));
}
