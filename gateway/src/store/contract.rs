//! What every back end of the store must do. Each check takes the store as two replicas see it.

use std::time::Duration;

use bytes::Bytes;
use toolgate_core::ledger::{Holder, Tenant};
use toolgate_core::settings::SecretValue;

use super::{Change, Fields, Lease, Quota, Redis, Store, TicketState, Verdict, key};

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
        assert_eq!(other.tickets.spend(Tenant::named("a"), ticket).await, Ok(TicketState::Unknown));
    }
    one.tickets.issue(Holder::new(Tenant::named("a"), None), ticket, LONG).await.unwrap();
    assert_eq!(other.tickets.spend(Tenant::named("a"), ticket).await, Ok(TicketState::Unspent));
    assert_eq!(one.tickets.spend(Tenant::named("a"), ticket).await, Ok(TicketState::Spent));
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

/// Runs `check` with two replicas of a new Redis, which has so little memory that it is soon shared out.
#[cfg(unix)]
async fn with_redis(check: impl AsyncFnOnce(&Store, &Store)) {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("redis.sock");
    let _server = tokio::process::Command::new("redis-server")
        .args(["--port", "0", "--save", "", "--maxmemory", "8mb", "--unixsocket"])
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
    let check = async { check(&connect().await, &connect().await).await };
    tokio::time::timeout(Duration::from_secs(120), check).await.unwrap();
}

#[cfg(unix)]
#[tokio::test]
#[ignore = "needs redis-server"]
async fn redis_keeps_the_contract() {
    with_redis(check_contract).await;
}

/// Counts how often `add` succeeds with a new key, until it does not.
#[cfg(unix)]
async fn fill(add: impl AsyncFn(super::Key) -> bool) -> usize {
    let mut added = 0;
    while add(toolgate_core::crypto::random()).await {
        added += 1;
    }
    added
}

#[cfg(unix)]
#[tokio::test]
#[ignore = "needs redis-server"]
async fn servers_and_callers_that_take_all_they_can_of_redis_leave_room_for_the_next() {
    use toolgate_core::caller::{Caller, Proof};

    with_redis(async |store, _| {
        for server in ["first", "second", "third", "fourth"] {
            let tenant = Tenant::named(server);
            let take = async |key| store.counters.take(&[Quota { key, tenant, uses: 2, window: LONG }]).await.unwrap();
            assert_eq!(take([0; 16]).await, Verdict::Granted);
            assert!(fill(async |key| take(key).await == Verdict::Granted).await > 400, "{server}");
            assert_eq!(take([0; 16]).await, Verdict::Granted, "an open window goes on counting");

            for name in ["ann", "bob"] {
                let owner = Some(key(&[name.as_bytes()]));
                let open = async |key| {
                    let lease = Lease { owner, key, ..lease(server, "", LONG) };
                    store.sessions.create(&lease, usize::MAX, usize::MAX).await.unwrap()
                };
                assert!(fill(open).await > 10, "{name} on {server}");
            }
            for name in ["ann", "bob"] {
                let caller = Caller::new(serde_json::json!({"sub": name}), Proof::Asserted);
                let issue =
                    async |key| store.tickets.issue(Holder::new(tenant, Some(&caller)), key, LONG).await.is_ok();
                assert!(fill(issue).await > 10, "{name} on {server}");
            }
            assert_eq!(store.redis_is_up(), Some(true));
        }
    })
    .await;
}

#[cfg(unix)]
#[tokio::test]
#[ignore = "needs redis-server"]
async fn large_records_count_by_their_size_in_redis_until_they_shrink_or_end() {
    with_redis(async |store, _| {
        let owned = |owner: &str, name| Lease { owner: Some(key(&[owner.as_bytes()])), ..lease("large", name, LONG) };
        let (first, second, of_bob) = (owned("ann", "a"), owned("ann", "b"), owned("bob", "c"));
        for lease in [&first, &second, &of_bob] {
            assert_eq!(store.sessions.create(lease, 9, 9).await, Ok(true));
        }
        let value = "x".repeat(250_000);
        let large = Change::Set { name: "large", value: &value };
        let grows = async |lease| store.sessions.renew(lease, large).await.is_ok();
        assert!(grows(&first).await);
        assert!(!grows(&second).await);
        assert_eq!(store.sessions.renew(&second, Change::Nothing).await, Ok(Some(Fields::new())));
        assert!(grows(&of_bob).await);
        store.sessions.remove(&of_bob).await.unwrap();

        store.sessions.renew(&first, Change::Remove { name: "large" }).await.unwrap();
        assert!(grows(&second).await);
        store.sessions.remove(&second).await.unwrap();
        assert!(grows(&first).await);
    })
    .await;
}
