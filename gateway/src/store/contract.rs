//! What every back end of the store must do. Each check takes the store as two replicas see it.

use std::time::Duration;

use bytes::Bytes;
use toolgate_core::settings::SecretValue;

use super::{Change, Fields, Holder, Lease, Quota, Redis, Store, Tenant, TicketState, Verdict, key};

const LONG: Duration = Duration::from_secs(600);
const SHORT: Duration = Duration::from_millis(50);

async fn check_contract(one: &Store, other: &Store) {
    a_refusal_uses_up_no_other_quota(one, other).await;
    a_window_ends(one, other).await;
    an_owner_has_a_part_of_its_group(one, other).await;
    a_ticket_is_good_once_and_only_if_it_was_issued(one, other).await;
    a_record_keeps_its_fields_until_it_is_removed(one, other).await;
    a_group_is_bounded_and_an_expired_record_makes_room(one, other).await;
    a_message_reaches_the_latest_subscriber_of_its_key(one, other).await;
}

fn quota(name: &str, uses: u32, window: Duration) -> Quota {
    Quota { key: key(&[b"quota", name.as_bytes()]), tenant: Tenant::named("a"), uses, window }
}

fn lease(group: &str, name: &str, idle_timeout: Duration) -> Lease {
    Lease { group: key(&[group.as_bytes()]), owner: None, key: key(&[group.as_bytes(), name.as_bytes()]), idle_timeout }
}

async fn an_owner_has_a_part_of_its_group(one: &Store, other: &Store) {
    let owned = |owner: &str, name| Lease { owner: Some(key(&[owner.as_bytes()])), ..lease("owned", name, LONG) };
    assert_eq!(one.sessions.create(&owned("ann", "a"), 9, 1).await, Ok(true));
    assert_eq!(other.sessions.create(&owned("ann", "b"), 9, 1).await, Ok(false));
    assert_eq!(other.sessions.create(&owned("bob", "c"), 9, 1).await, Ok(true));
    one.sessions.remove(&owned("ann", "a")).await.unwrap();
    assert_eq!(other.sessions.create(&owned("ann", "b"), 9, 1).await, Ok(true));
}

async fn a_refusal_uses_up_no_other_quota(one: &Store, other: &Store) {
    let server = quota("server", 2, LONG);
    assert_eq!(one.counters.take(&[server, quota("ann", 1, LONG)]).await, Ok(Verdict::Granted));
    let refused = other.counters.take(&[server, quota("ann", 1, LONG)]).await;
    assert!(matches!(refused, Ok(Verdict::Exhausted { retry_after }) if retry_after > LONG / 2 && retry_after <= LONG));
    assert_eq!(other.counters.take(&[server, quota("bob", 1, LONG)]).await, Ok(Verdict::Granted));
    assert!(matches!(one.counters.take(&[server, quota("eve", 1, LONG)]).await, Ok(Verdict::Exhausted { .. })));
    assert_eq!(one.counters.take(&[quota("eve", 1, LONG)]).await, Ok(Verdict::Granted));
}

async fn a_window_ends(one: &Store, other: &Store) {
    let once = [quota("brief", 1, SHORT)];
    assert_eq!(one.counters.take(&once).await, Ok(Verdict::Granted));
    tokio::time::sleep(2 * SHORT).await;
    assert_eq!(other.counters.take(&once).await, Ok(Verdict::Granted));
}

async fn a_ticket_is_good_once_and_only_if_it_was_issued(one: &Store, other: &Store) {
    let ticket = key(&[b"ticket"]);
    for _ in 0..2 {
        assert_eq!(other.tickets.spend(ticket).await, Ok(TicketState::Unknown));
    }
    one.tickets.issue(Holder::new(Tenant::named("a"), None), ticket, LONG).await.unwrap();
    assert_eq!(other.tickets.spend(ticket).await, Ok(TicketState::Unspent));
    assert_eq!(one.tickets.spend(ticket).await, Ok(TicketState::Spent));
}

async fn a_record_keeps_its_fields_until_it_is_removed(one: &Store, other: &Store) {
    let lease = lease("fields", "a", LONG);
    assert_eq!(one.sessions.renew(&lease, Change::Set { name: "early", value: "1" }).await, Ok(None));
    assert_eq!(one.sessions.create(&lease, 1, 1).await, Ok(true));
    assert_eq!(other.sessions.renew(&lease, Change::Nothing).await, Ok(Some(Fields::new())));
    one.sessions.renew(&lease, Change::Set { name: "gone", value: "1" }).await.unwrap();
    one.sessions.renew(&lease, Change::Set { name: "empty", value: "" }).await.unwrap();
    let fields = other.sessions.renew(&lease, Change::Remove { name: "gone" }).await;
    assert_eq!(fields, Ok(Some(Fields::from([("empty".into(), String::new())]))));
    other.sessions.remove(&lease).await.unwrap();
    assert_eq!(one.sessions.renew(&lease, Change::Nothing).await, Ok(None));
}

async fn a_group_is_bounded_and_an_expired_record_makes_room(one: &Store, other: &Store) {
    assert_eq!(one.sessions.create(&lease("full", "a", LONG), 1, 1).await, Ok(true));
    assert_eq!(other.sessions.create(&lease("full", "b", LONG), 1, 1).await, Ok(false));
    other.sessions.remove(&lease("full", "a", LONG)).await.unwrap();
    assert_eq!(other.sessions.create(&lease("full", "b", LONG), 1, 1).await, Ok(true));

    assert_eq!(one.sessions.create(&lease("brief", "a", SHORT), 1, 1).await, Ok(true));
    tokio::time::sleep(2 * SHORT).await;
    assert_eq!(other.sessions.renew(&lease("brief", "a", SHORT), Change::Nothing).await, Ok(None));
    assert_eq!(other.sessions.create(&lease("brief", "b", SHORT), 1, 1).await, Ok(true));
}

async fn a_message_reaches_the_latest_subscriber_of_its_key(one: &Store, other: &Store) {
    let topic = key(&[b"topic"]);
    let mut replaced = one.pubsub.subscribe(topic);
    let mut subscriber = one.pubsub.subscribe(topic);
    assert_eq!(replaced.next().await, None);
    drop(replaced);
    other.pubsub.publish(key(&[b"another topic"]), Bytes::from("stray")).await;
    for message in ["first", "second"] {
        other.pubsub.publish(topic, Bytes::from(message)).await;
    }
    assert_eq!(subscriber.next().await.unwrap(), "first");
    assert_eq!(subscriber.next().await.unwrap(), "second");
}

#[tokio::test]
async fn memory_keeps_the_contract() {
    let store = Store::new(None);
    check_contract(&store, &store).await;
}

#[cfg(unix)]
#[tokio::test]
async fn a_folder_keeps_the_contract_of_tickets() {
    let parent = tempfile::tempdir().unwrap();
    let [one, other] = [(); 2].map(|()| Store::with_tickets_in(parent.path()));
    a_ticket_is_good_once_and_only_if_it_was_issued(&one, &other).await;
}

#[cfg(unix)]
#[tokio::test]
#[ignore = "needs redis-server"]
async fn redis_keeps_the_contract() {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("redis.sock");
    let _server = tokio::process::Command::new("redis-server")
        .args(["--port", "0", "--save", "", "--unixsocket"])
        .arg(&socket)
        .current_dir(folder.path())
        .stdout(std::process::Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let connect = async || {
        let url = SecretValue::fixed(&format!("redis+unix://{}", socket.display()), "the URL").unwrap();
        let redis = Redis::start(url, None).await.unwrap();
        while !redis.is_up() {
            tokio::time::sleep(SHORT).await;
        }
        Store::new(Some(redis))
    };
    let check = async { check_contract(&connect().await, &connect().await).await };
    tokio::time::timeout(Duration::from_secs(60), check).await.unwrap();
}
