//! What both engines must do. Each check takes the database as two processes see it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use sqlx::{AssertSqlSafe, Row, query};
use toolgate_core::Caller;
use toolgate_core::caller::{Proof, now};

use super::*;

/// The two open an empty database together.
async fn check_contract(location: impl Fn() -> Location) {
    let [one, other] = &[(); 2].map(|()| Arc::new(Database::new(location())));
    assert_eq!(tokio::join!(one.open(), other.open()), (Ok(()), Ok(())));
    keys_and_blocks_are_kept_and_announced_in_order(one, other).await;
    a_log_with_a_gap_says_that_anything_may_have_changed(one, other).await;
    a_sign_in_takes_one_update_of_each_version_until_it_ends(one, other).await;
    one_persons_sign_ins_are_bounded(one, other).await;
    only_one_of_many_spends(one, other).await;
    one_of_many_does_a_leased_job_even_after_a_holder_died(one, other).await;
    a_lease_that_ran_out_is_not_taken_over_at_once(one, other).await;
    a_dropped_transaction_leaves_nothing(one, other).await;
    an_approval_is_requested_decided_and_spent_once(one, other).await;
    pending_approvals_are_bounded(one, other).await;
    a_task_takes_one_update_of_each_version(one, other).await;
    the_oldest_tasks_that_do_not_run_make_room(one, other).await;
    what_has_expired_is_removed(one, other).await;
    a_connection_takes_one_update_of_each_version_whichever_key_seals_it(one, other).await;
    each_batch_of_usage_is_added_once(one, other).await;
    the_latest_copy_of_a_spec_is_kept_within_its_owners_bound(one, other).await;
    a_tenant_has_its_id_in_every_case_and_takes_one_change_of_each_version(one, other).await;
    a_deleted_tenant_leaves_no_row_in_any_table(one, other).await;
    a_text_with_a_nul_is_not_found(one).await;
    a_column_that_a_newer_process_adds_troubles_no_query(one, other).await;

    one.execute(query("UPDATE _sqlx_migrations SET version = version + 1000")).await.unwrap();
    let refusal = Database::new(location()).open().await;
    assert!(
        matches!(&refusal, Err(DatabaseError::Unusable(cause)) if cause.contains("a newer toolgate")),
        "{refusal:?}"
    );
}

fn api_key(id: &str, expires_at: Option<u64>) -> ApiKeyRow {
    ApiKeyRow {
        id: id.into(),
        server: ServerRef::in_namespace("a".into(), "team"),
        subject: "zoë'; --".into(),
        claims: "{}".into(),
        digest: "00".into(),
        created_by: expires_at.map(|_| "ada".into()),
        created_at: 1,
        expires_at,
    }
}

fn sign_in(id: &str, subject: &str, expires_at: u64) -> SignInRow {
    SignInRow {
        id: id.into(),
        server: ServerRef::in_files("a".into()),
        issuer: "corp".into(),
        subject: subject.into(),
        sealed: "first".into(),
        version: 0,
        created_at: 1,
        expires_at,
    }
}

async fn count(database: &Database, table: &str) -> usize {
    database.fetch_all(query(AssertSqlSafe(format!("SELECT * FROM {table}")))).await.unwrap().len()
}

async fn a_text_with_a_nul_is_not_found(database: &Database) {
    assert_eq!(database.task("a\0").await, Ok(None));
    assert_eq!(database.unblock(&Block { issuer: "corp".into(), subject: "a\0".into() }).await, Ok(false));
}

async fn a_column_that_a_newer_process_adds_troubles_no_query(one: &Database, newer: &Database) {
    let (key, sign_in) = (api_key("upgraded", None), sign_in("upgraded", "ann", now() + 600));
    one.insert_api_key(&key).await.unwrap();
    one.insert_sign_in(&sign_in).await.unwrap();
    for column in ["first_added", "second_added"] {
        for table in ["api_keys", "sign_ins"] {
            newer.execute(query(AssertSqlSafe(format!("ALTER TABLE {table} ADD {column} TEXT")))).await.unwrap();
        }
        // Often enough for every connection to have prepared the statements.
        for _ in 0..20 {
            assert_eq!(one.api_key(&key.id).await, Ok(Some(key.clone())));
            assert_eq!(one.sign_in(&sign_in.id).await, Ok(Some(sign_in.clone())));
        }
    }
}

async fn each_batch_of_usage_is_added_once(one: &Database, other: &Database) {
    let (own, foreign) = (ServerRef::in_files("a".into()), ServerRef::in_namespace("a".into(), "team"));
    let counts = |calls| Counts { calls, errors: calls / 2 };
    let row = |server: &ServerRef, hour, key| UsageRow { server: server.clone(), hour, key, counts: counts(2) };
    let tool = |name: &str| UsageKey::Tool(name.into());
    let mut rows = vec![
        row(&own, DAY, tool("get")),
        row(&own, DAY + HOUR, tool("get")),
        row(&own, 2 * DAY, tool("zoë'; --")),
        row(&own, DAY, UsageKey::Caller { issuer: "corp".into(), subject: "ann".into() }),
    ];
    rows.extend((rows.len()..MAX_BATCH_ROWS).map(|number| row(&foreign, DAY, tool(&number.to_string()))));
    let reversed: Vec<UsageRow> = rows.iter().rev().cloned().collect();
    for batch in [0, 0, 1, 0] {
        let both = tokio::join!(one.add_usage("one", batch, &rows), other.add_usage("other", batch, &reversed));
        assert_eq!(both, (Ok(()), Ok(())));
    }

    let usage =
        async |server, by, time| other.usage(&UsageQuery { server, by, time, skipped: 0, limit: 2 }).await.unwrap();
    let by_tool = [(Group::Tool("get".into()), counts(16)), (Group::Tool("zoë'; --".into()), counts(8))];
    assert_eq!(usage(Some(&own), Grouping::Tool, 0..u64::MAX).await, by_tool);
    let ann = Group::Caller { issuer: "corp".into(), subject: "ann".into() };
    assert_eq!(usage(Some(&own), Grouping::Caller, 0..u64::MAX).await, [(ann, counts(8))]);
    assert_eq!(usage(Some(&own), Grouping::Hour, DAY + 1..2 * DAY).await, [(Group::Period(DAY + HOUR), counts(8))]);
    let by_day = [(Group::Period(DAY), counts(16)), (Group::Period(2 * DAY), counts(8))];
    assert_eq!(usage(Some(&own), Grouping::Day, 0..u64::MAX).await, by_day);
    let by_server = [(Group::Server(foreign), counts(196 * 8)), (Group::Server(own.clone()), counts(24))];
    assert_eq!(usage(None, Grouping::Server, 0..u64::MAX).await, by_server);
    let ann = Caller::new(serde_json::json!({"iss": "corp", "sub": "ann"}), Proof::Asserted);
    assert_eq!(other.usage_of(&ann, DAY, 5).await, Ok(vec![(own, counts(8))]));

    one.add_usage("one", 2, &[row(&ServerRef::of_new_tenant("deleted"), 2 * DAY, tool("get"))]).await.unwrap();
    one.remove_usage_before(2 * DAY).await.unwrap();
    assert_eq!(count(other, "usage").await, 1);
}

async fn the_latest_copy_of_a_spec_is_kept_within_its_owners_bound(one: &Database, other: &Database) {
    let (files, team) = (ServerRef::in_files("".into()), ServerRef::in_namespace("".into(), "team"));
    let version = |id: &str, digest: &str, fetched_at| SpecVersion {
        id: id.into(),
        digest: digest.into(),
        key_id: "key".into(),
        fetched_at,
    };
    assert_eq!(one.renew_spec(&version("a", "new", 2)).await, Ok(false));
    one.put_spec(&files, &version("a", "new", 2), "newer").await.unwrap();
    other.put_spec(&files, &version("a", "old", 1), "older").await.unwrap();
    for (digest, fetched_at, is_stored) in [("new", 4, true), ("new", 3, true), ("old", 5, false)] {
        assert_eq!(other.renew_spec(&version("a", digest, fetched_at)).await, Ok(is_stored));
    }
    assert_eq!(one.spec("a").await, Ok(Some(("newer".into(), 4))));

    one.put_spec(&team, &version("b", "", 1), "large").await.unwrap();
    one.execute(query("UPDATE specs SET size = 268435456")).await.unwrap();
    one.put_spec(&team, &version("c", "", 1), "small").await.unwrap();
    assert_eq!((other.spec("b").await, count(other, "specs").await), (Ok(None), 2));
    one.execute(query("UPDATE specs SET expires_at = 1 WHERE id = 'c'")).await.unwrap();
    one.remove_expired(2).await.unwrap();
    assert_eq!((other.spec("c").await, count(other, "specs").await), (Ok(None), 1));
}

async fn keys_and_blocks_are_kept_and_announced_in_order(one: &Database, other: &Database) {
    assert_eq!(other.changes_since(None).await, Ok((0, Changes::Unknown)));
    // NULL comes first, since PostgreSQL keeps the types that a statement was prepared with.
    let keys = [api_key("a", None), api_key("b", Some(1 << 40))];
    for key in &keys {
        one.insert_api_key(key).await.unwrap();
    }
    assert_eq!(other.api_keys().await.unwrap(), keys);
    assert_eq!((other.delete_api_key("b").await, one.delete_api_key("b").await), (Ok(true), Ok(false)));
    assert_eq!(one.api_key("b").await, Ok(None));

    let block = Block { issuer: "corp".into(), subject: "ann".into() };
    assert_eq!((one.block(&block).await, other.block(&block).await), (Ok(true), Ok(false)));
    assert_eq!((other.has_block(&block).await, other.blocks().await), (Ok(true), Ok(vec![block.clone()])));
    assert_eq!((other.unblock(&block).await, one.unblock(&block).await), (Ok(true), Ok(false)));

    let Ok((5, Changes::These(changes))) = other.changes_since(Some(1)).await else { panic!("not five changes") };
    let topics: Vec<Topic> = changes.iter().map(|change| change.topic).collect();
    assert_eq!(topics, [Topic::ApiKey, Topic::ApiKey, Topic::Block, Topic::Block]);
    assert_eq!((&*changes[0].id, Block::named_by(&changes[3])), ("b", Some(block)));
}

async fn a_log_with_a_gap_says_that_anything_may_have_changed(one: &Database, other: &Database) {
    one.execute(query("DELETE FROM changes WHERE revision = 3")).await.unwrap();
    one.execute(query("UPDATE changes SET topic = 'of_a_newer_replica' WHERE revision > 3")).await.unwrap();
    for known in [2, 6] {
        assert_eq!(other.changes_since(Some(known)).await, Ok((5, Changes::Unknown)));
    }
    assert_eq!(other.changes_since(Some(3)).await, Ok((5, Changes::These(Vec::new()))));
}

async fn a_sign_in_takes_one_update_of_each_version_until_it_ends(one: &Database, other: &Database) {
    let row = sign_in("s", "ann", now() + 600);
    one.insert_sign_in(&row).await.unwrap();
    let update = |sealed: &str| SignInRow { sealed: sealed.into(), ..row.clone() };
    for (sealed, is_stored) in [("second", true), ("second", true), ("rival", false)] {
        assert_eq!(other.update_sign_in(&update(sealed)).await, Ok(is_stored));
    }
    assert_eq!(one.sign_in("s").await, Ok(Some(SignInRow { version: 1, ..update("second") })));
    for database in [one, other] {
        database.end_sign_in("s", now() + 600).await.unwrap();
    }
    assert_eq!(other.update_sign_in(&update("second")).await, Ok(false));
    assert_eq!(other.ended_sign_ins().await.unwrap(), ["s"]);
    let change = Change { topic: Topic::EndedSignIn, id: "s".into() };
    assert_eq!(other.changes_since(Some(5)).await, Ok((6, Changes::These(vec![change]))));
}

async fn one_persons_sign_ins_are_bounded(one: &Database, other: &Database) {
    let soon = now() + 600;
    one.insert_sign_in(&sign_in("of bob", "bob", soon)).await.unwrap();
    for number in 1..=201 {
        one.insert_sign_in(&sign_in(&number.to_string(), "ann", soon + number)).await.unwrap();
    }
    for (id, is_kept) in [("of bob", true), ("1", false), ("2", true), ("201", true)] {
        assert_eq!(other.sign_in(id).await.unwrap().is_some(), is_kept, "{id}");
    }
}

async fn a_connection_takes_one_update_of_each_version_whichever_key_seals_it(one: &Database, other: &Database) {
    let server = ServerRef::in_files("a".into());
    let key = ConnectionKey { server, source: "git".into(), issuer: "corp".into(), subject: "zoë'; --".into() };
    let row = |sealed: &str, key_id: &str, version| ConnectionRow {
        key: key.clone(),
        sealed: sealed.into(),
        key_id: key_id.into(),
        version,
        refused_at: None,
    };
    let (known, _) = other.changes_since(None).await.unwrap();
    one.put_connection(&row("replaced", "old", 1)).await.unwrap();
    one.note_refused_connection(&key, 1).await.unwrap();
    assert!(other.connection(&key).await.unwrap().unwrap().refused_at.is_some());
    one.put_connection(&row("first", "old", i64::MIN)).await.unwrap();
    one.note_refused_connection(&key, 1).await.unwrap();
    assert_eq!(other.connections_of("corp", &key.subject).await, Ok(vec![row("first", "old", i64::MIN)]));
    let of_another_owner = ConnectionKey { server: ServerRef::in_namespace("a".into(), "team"), ..key.clone() };
    assert_eq!(other.connection(&of_another_owner).await, Ok(None));

    assert_eq!(other.connections_under_other_keys("new", "", 10).await.unwrap().len(), 1);
    assert_eq!(other.connections_under_other_keys("new", &key.id(), 10).await, Ok(Vec::new()));
    other.reseal_connections(&[row("resealed", "new", i64::MIN)]).await.unwrap();
    assert_eq!(other.connections_under_other_keys("new", "", 10).await, Ok(Vec::new()));

    for _ in 0..2 {
        assert_eq!(one.update_connection(&row("second", "new", 2), i64::MIN).await, Ok(true));
    }
    assert_eq!(other.update_connection(&row("late", "new", 3), i64::MIN).await, Ok(false));
    other.reseal_connections(&[row("late", "new", i64::MIN)]).await.unwrap();
    assert_eq!(other.remove_connection(&key, i64::MIN).await, Ok(false));
    assert_eq!(other.connection(&key).await, Ok(Some(row("second", "new", 2))));
    assert_eq!(other.remove_connection(&key, 2).await, Ok(true));
    assert_eq!(one.update_connection(&row("gone", "new", 4), 2).await, Ok(false));

    let Ok((_, Changes::These(changes))) = other.changes_since(Some(known)).await else { panic!("no changes") };
    assert_eq!(Vec::from_iter(changes.iter().filter_map(ConnectionKey::named_by)), vec![key; 5]);
}

async fn only_one_of_many_spends(one: &Database, other: &Database) {
    assert_eq!(one.is_spent([1; 32]).await, Ok(false));
    let outcomes = join_all([one, other].repeat(10).into_iter().map(|database| database.spend([1; 32], now()))).await;
    assert_eq!(outcomes.into_iter().filter(|outcome| outcome.clone().unwrap()).count(), 1);
    assert_eq!(other.is_spent([1; 32]).await, Ok(true));
}

async fn one_of_many_does_a_leased_job_even_after_a_holder_died(one: &Arc<Database>, other: &Arc<Database>) {
    one.execute(query("INSERT INTO leases (id, holder, expires_at) VALUES ('job', 'dead', 1)")).await.unwrap();
    let replicas = [one, other].map(|database| Leases::new(database.clone()));
    let done = AtomicUsize::new(0);
    let attempt = async |leases: &Leases| {
        let outcome = || async { Ok((done.load(SeqCst) > 0).then_some(())) };
        if let Leased::Held(_lease) = leases.take_unless("job".into(), outcome).await.unwrap() {
            tokio::time::sleep(Duration::from_millis(100)).await;
            done.fetch_add(1, SeqCst);
        }
    };
    join_all(replicas.iter().cycle().take(10).map(attempt)).await;
    assert_eq!(done.load(SeqCst), 1);
}

async fn a_lease_that_ran_out_is_not_taken_over_at_once(one: &Database, other: &Arc<Database>) {
    one.execute(query("INSERT INTO leases (id, holder, expires_at) VALUES ('late', 'cut off', 1)")).await.unwrap();
    let looks = AtomicUsize::new(0);
    // The holder is done by the third look.
    let outcome = || async { Ok((looks.fetch_add(1, SeqCst) == 2).then_some(())) };
    assert!(matches!(Leases::new(other.clone()).take_unless("late".into(), outcome).await, Ok(Leased::Needless(()))));
}

async fn a_dropped_transaction_leaves_nothing(one: &Database, other: &Database) {
    let mut transaction = one.begin().await.unwrap();
    transaction.execute(query("DELETE FROM api_keys")).await.unwrap();
    transaction.announce(Topic::ApiKey, "a").await.unwrap();
    drop(transaction);
    one.insert_api_key(&api_key("c", Some(2))).await.unwrap();
    assert_eq!((other.changes_since(None).await.unwrap().0, count(other, "api_keys").await), (7, 2));
}

fn approval(id: &str, server: &str, subject: &str) -> ApprovalRow {
    ApprovalRow {
        id: id.into(),
        server: ServerRef::in_files(server.into()),
        issuer: "corp".into(),
        subject: subject.into(),
        state: ApprovalState::Pending,
        request: "request".into(),
        decision: None,
        created_at: 1,
        expires_at: 1 << 40,
    }
}

async fn an_approval_is_requested_decided_and_spent_once(one: &Database, other: &Database) {
    let expired = ApprovalRow { expires_at: 2, ..approval("expired", "a", "ada") };
    assert_eq!(one.insert_approval(&expired, "call", "").await, Ok(Insertion::Inserted));
    assert_eq!(other.approval("expired").await, Ok(None));
    assert_eq!(other.decide_approval("expired", ApprovalState::Approved, "yes").await, Ok(false));

    let both = [one, other, one, other];
    let rows = ["0", "1", "2", "3"].map(|id| approval(id, "a", "ada"));
    let inserts = both.iter().zip(&rows).map(|(database, row)| database.insert_approval(row, "call", "arguments"));
    let inserted = join_all(inserts).await;
    let row = &rows[inserted.iter().position(|it| *it == Ok(Insertion::Inserted)).unwrap()];
    assert_eq!(inserted.iter().filter(|it| **it == Ok(Insertion::Exists(row.clone().into()))).count(), 3);
    assert_eq!(other.approval_arguments(&row.id).await, Ok(Some("arguments".into())));
    assert_eq!(other.servers_with_pending_approvals().await, Ok(vec![row.server.clone()]));
    assert_eq!(other.pending_approvals(&row.server, 10).await, Ok(vec![row.clone()]));
    assert_eq!(other.pending_approvals(&ServerRef::in_namespace("a".into(), "team"), 10).await, Ok(Vec::new()));
    assert_eq!(other.spend_approval(&row.id).await, Ok(false));

    let successes = |outcomes: Vec<Result<bool, _>>| outcomes.into_iter().filter(|it| it.clone().unwrap()).count();
    let decisions = both.map(|database| database.decide_approval(&row.id, ApprovalState::Approved, "yes"));
    assert_eq!(successes(join_all(decisions).await), 1);
    one.withdraw_approval(row).await.unwrap();
    assert_eq!(successes(join_all(both.map(|database| database.spend_approval(&row.id))).await), 1);
    let spent = ApprovalRow { state: ApprovalState::Spent, decision: Some("yes".into()), ..row.clone() };
    assert_eq!((other.approval(&row.id).await, other.approval_of_call("call").await), (Ok(Some(spent)), Ok(None)));
    assert_eq!(one.insert_approval(&approval("again", "a", "ada"), "call", "").await, Ok(Insertion::Inserted));
}

fn task(id: &str, subject: &str, state: TaskState, updated_at: u64) -> TaskRow {
    TaskRow {
        id: id.into(),
        server: ServerRef::in_files("a".into()),
        issuer: "corp".into(),
        subject: subject.into(),
        state,
        replica: String::new(),
        version: 0,
        summary: "sum".into(),
        content_size: 7,
        created_at: 1,
        updated_at,
        expires_at: now() + 60,
    }
}

async fn a_task_takes_one_update_of_each_version(one: &Database, other: &Database) {
    let waiting = task("t", "ann", TaskState::Waiting, 1);
    one.insert_task(&waiting, "request").await.unwrap();
    assert_eq!(other.task("t").await, Ok(Some(waiting.clone())));
    let claim = |version| TaskRow { state: TaskState::Running, replica: "one".into(), version, ..waiting.clone() };
    let claims: Vec<TaskRow> = (1..9).map(claim).collect();
    let attempts = claims.iter().zip([one, other].into_iter().cycle());
    let outcomes = join_all(attempts.map(|(claim, database)| database.update_task(claim, 0, None))).await;
    assert_eq!(outcomes.iter().filter(|outcome| **outcome == Ok(true)).count(), 1, "{outcomes:?}");
    let claimed = one.task("t").await.unwrap().unwrap();
    assert_eq!(other.update_task(&claimed, 0, None).await, Ok(true));
    assert_eq!(other.task_content(&claimed).await, Ok(Some("request".into())));
    assert_eq!(other.task_content(&waiting).await, Ok(None));

    let cancelled = TaskRow { state: TaskState::Cancelled, version: -1, ..claimed.clone() };
    assert_eq!(one.update_task(&cancelled, claimed.version, Some("")).await, Ok(true));
    assert_eq!(other.cancelled_tasks(&claimed.replica).await, Ok(vec!["t".into()]));
    other.forget_cancelled_task("t").await.unwrap();
    assert_eq!(one.cancelled_tasks(&claimed.replica).await, Ok(vec![]));

    one.update_task(&TaskRow { expires_at: 1, ..cancelled }, -1, None).await.unwrap();
    assert_eq!(other.task("t").await, Ok(None));
    other.remove_expired(2).await.unwrap();
    assert_eq!(count(one, "tasks").await, 0);
}

async fn the_oldest_tasks_that_do_not_run_make_room(one: &Database, other: &Database) {
    let rows = [
        task("running", "ann", TaskState::Running, 1),
        task("bobs", "bob", TaskState::Completed, 2),
        task("old", "ann", TaskState::Waiting, 3),
        task("later", "ann", TaskState::Failed, 4),
        task("latest", "ann", TaskState::Completed, 5),
    ];
    for row in &rows {
        one.insert_task(row, "content").await.unwrap();
    }
    let left_by = async |count, bytes, caller| {
        other.trim_tasks_to(tasks::Bound { count, bytes }, &rows[4], caller).await.unwrap();
        let found = join_all(rows.iter().map(|row| one.task(&row.id))).await;
        found.into_iter().filter_map(|row| Some(row.unwrap()?.id)).collect::<Vec<_>>()
    };
    assert_eq!(left_by(4, 40, None).await.len(), 5);
    assert_eq!(left_by(2, 1000, Some(("corp", "ann"))).await, ["running", "bobs", "later", "latest"]);
    assert_eq!(left_by(1000, 25, None).await, ["running", "later", "latest"]);
}

async fn pending_approvals_are_bounded(one: &Database, other: &Database) {
    let insert = async |database: &Database, row: ApprovalRow, arguments: &str| {
        database.insert_approval(&row, &row.id, arguments).await.unwrap() == Insertion::Inserted
    };
    let burst = (0..30).map(|at| insert([one, other][at % 2], approval(&format!("bob-{at}"), "b", "bob"), ""));
    assert_eq!(join_all(burst).await.into_iter().filter(|is_in| *is_in).count() as u64, MAX_PENDING_OF_CALLER);
    assert!(insert(one, approval("another caller", "b", "eve"), "").await);

    one.execute(query("UPDATE approvals SET size = 67108800 WHERE id = 'another caller'")).await.unwrap();
    assert!(!insert(one, approval("no bytes left", "b", "zoe"), "").await);
    assert!(insert(one, approval("another server", "c", "bob"), "").await);
}

async fn what_has_expired_is_removed(one: &Database, other: &Database) {
    one.insert_sign_in(&sign_in("old", "eve", 2)).await.unwrap();
    assert_eq!(other.sign_in("old").await, Ok(None));
    one.remove_expired(now()).await.unwrap();
    assert_eq!((count(other, "sign_ins").await, count(other, "spent").await), (201, 1));
    one.remove_expired(u64::MAX).await.unwrap();
    for table in ["changes", "sign_ins", "ended_sign_ins", "spent", "leases", "approvals"] {
        assert_eq!(count(other, table).await, 0, "{table}");
    }
    assert_eq!(other.api_keys().await.unwrap(), [api_key("a", None)]);
}

fn tenant(server: &ServerRef, sealed: &str, version: i64) -> TenantRow {
    let (template, sealed, key_id) = ("t".into(), sealed.into(), "old".into());
    TenantRow { server: server.clone(), template, sealed, key_id, version, created_at: 1, updated_at: 1 }
}

async fn a_tenant_has_its_id_in_every_case_and_takes_one_change_of_each_version(one: &Database, other: &Database) {
    let (known, _) = other.changes_since(None).await.unwrap();
    let [acme, rival, zenith] = ["Acme", "ACME", "Zenith"].map(ServerRef::of_new_tenant);
    for (server, is_stored) in [(&acme, true), (&rival, false), (&zenith, true)] {
        assert_eq!(one.insert_tenant(&tenant(server, "first", 1)).await, Ok(is_stored));
    }
    assert_eq!(
        (other.tenant("acme").await, other.tenant_like("acme").await),
        (Ok(None), Ok(Some(tenant(&acme, "first", 1))))
    );
    assert_eq!(other.tenants(Some("t"), Page { after: "Acme", limit: 9 }).await, Ok(vec![tenant(&zenith, "first", 1)]));

    assert_eq!(one.update_tenant(&tenant(&acme, "second", 2), None).await, Ok(true));
    assert_eq!(one.update_tenant(&tenant(&acme, "third", 3), Some(2)).await, Ok(true));
    assert_eq!(other.update_tenant(&tenant(&acme, "late", 4), Some(2)).await, Ok(false));
    assert_eq!(other.update_tenant(&tenant(&ServerRef::of_new_tenant("Acme"), "of another", 4), None).await, Ok(false));
    let resealed = [&acme, &zenith].map(|server| TenantRow { key_id: "new".into(), ..tenant(server, "resealed", 1) });
    other.reseal_tenants(&resealed).await.unwrap();
    assert_eq!(
        one.tenants_under_other_keys("new", Page { after: "", limit: 9 }).await,
        Ok(vec![tenant(&acme, "third", 3)])
    );
    assert_eq!(
        (one.delete_tenant(&acme, Some(2)).await, other.delete_tenant(&acme, Some(3)).await),
        (Ok(false), Ok(true))
    );

    let Ok((_, Changes::These(changes))) = other.changes_since(Some(known)).await else { panic!("no changes") };
    let topics = Vec::from_iter(changes.iter().map(|change| change.topic));
    assert_eq!(topics, [[Topic::Tenant; 4].as_slice(), &[Topic::DeletedTenant]].concat());
}

/// The tables that hold nothing of any one server, or only digests that expire.
const SHARED_TABLES: &[&str] = &[
    "_sqlx_migrations",
    "blocks",
    "changes",
    "ended_sign_ins",
    "leases",
    "revision",
    "spent",
    "tenants",
    "tickets",
    "usage_writers",
];

/// Each table, column and type.
async fn columns(database: &Database) -> Vec<[String; 3]> {
    let select = if database.file().is_some() {
        "SELECT t.name, c.name, c.type FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
    } else {
        "SELECT CAST(table_name AS TEXT), CAST(column_name AS TEXT), upper(data_type) FROM information_schema.columns
         WHERE table_schema = 'public'"
    };
    database.fetch_all(query(select)).await.unwrap().iter().map(|row| [0, 1, 2].map(|at| row.get(at))).collect()
}

/// It finds the tables in the schema, so a new one fails here until it is deleted from or declared to be shared.
async fn a_deleted_tenant_leaves_no_row_in_any_table(one: &Database, other: &Database) {
    let columns = columns(one).await;
    let mut tables = Vec::from_iter(columns.iter().map(|[table, ..]| table.as_str()));
    tables.retain(|table| !SHARED_TABLES.contains(table));
    tables.sort_unstable();
    tables.dedup();
    let fill = async |server: &ServerRef| {
        for table in &tables {
            let own = || columns.iter().filter(|[of, ..]| of == table);
            let value = |[_, name, kind]: &[String; 3]| match (name.as_str(), kind.as_str()) {
                ("server", _) => format!("'{}'", server.id),
                (_, "TEXT") => format!("'{}'", server.owner),
                _ => "1".to_owned(),
            };
            let names = Vec::from_iter(own().map(|[_, name, _]| name.as_str())).join(", ");
            let insert =
                format!("INSERT INTO {table} ({names}) VALUES ({})", Vec::from_iter(own().map(value)).join(", "));
            one.execute(query(AssertSqlSafe(insert))).await.unwrap();
        }
    };
    let counts = async || join_all(tables.iter().map(|table| count(other, table))).await;

    let gone = ServerRef::of_new_tenant("gone");
    fill(&ServerRef::in_files(gone.id.clone())).await;
    let before = counts().await;
    one.insert_tenant(&tenant(&gone, "", 1)).await.unwrap();
    fill(&gone).await;
    let (known, _) = other.changes_since(None).await.unwrap();
    assert_eq!(one.delete_tenant(&gone, None).await, Ok(true));
    assert_eq!(counts().await, before, "one of {tables:?} is not in OWNED_TABLES");
    let Ok((_, Changes::These(changes))) = other.changes_since(Some(known)).await else { panic!("no changes") };
    assert_eq!(changes[0], Change { topic: Topic::ApiKey, id: gone.owner.to_string() });

    fill(&gone).await;
    other.delete_remains(&gone).await.unwrap();
    assert_eq!(counts().await, before);
}

#[tokio::test]
async fn sqlite_keeps_the_contract() {
    let folder = tempfile::tempdir().unwrap();
    check_contract(|| Location::File(folder.path().join("toolgate.db"))).await;
}

#[cfg(unix)]
#[tokio::test]
async fn a_path_names_the_file_that_the_system_says_it_does() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(folder.path().join("a/b")).unwrap();
    std::os::unix::fs::symlink("a/b", folder.path().join("link")).unwrap();
    for name in ["a b?mode=memory#é", "100%41", ":memory:", "a\\b", "link/../linked"] {
        let path = folder.path().join(name);
        Database::new(Location::File(path.clone())).open().await.unwrap();
        assert!(path.metadata().unwrap().len() > 0, "{name}");
    }
}

#[cfg(unix)]
mod postgres {
    use std::os::unix::fs::{MetadataExt, chown};
    use std::os::unix::process::CommandExt;
    use std::process::{Child, Command, Stdio};

    use toolgate_core::settings::SecretValue;

    use super::*;

    /// PostgreSQL refuses to run as root, so root runs it as this user.
    const NOBODY: u32 = 65534;

    /// It listens only on a socket in its folder.
    struct Server {
        process: Child,
        folder: tempfile::TempDir,
    }

    impl Server {
        async fn start() -> Self {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().to_owned();
            let is_root = path.metadata().unwrap().uid() == 0;
            let command = |program| {
                let mut command = Command::new(program);
                command.current_dir(&path).args(["-D", "data"]).stdout(Stdio::null()).stderr(Stdio::null());
                if is_root {
                    chown(&path, Some(NOBODY), Some(NOBODY)).unwrap();
                    command.uid(NOBODY).gid(NOBODY);
                }
                command
            };
            let options = ["--username=toolgate", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"];
            assert!(command("initdb").args(options).status().unwrap().success());
            let process = command("postgres").args(["-F", "-h", "", "-p", "5432", "-k"]).arg(&path).spawn().unwrap();
            let server = Self { process, folder };
            let is_ready =
                || std::fs::read_to_string(path.join("data/postmaster.pid")).is_ok_and(|it| it.contains("ready"));
            let ready = async {
                while !is_ready() {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
            };
            tokio::time::timeout(Duration::from_secs(60), ready).await.unwrap();
            server
        }

        fn location(&self) -> Location {
            self.location_as("toolgate")
        }

        fn location_as(&self, user: &str) -> Location {
            let url = format!("postgres:///postgres?user={user}&port=5432&host={}", self.folder.path().display());
            Location::Postgres(SecretValue::fixed(&url, "the URL").unwrap())
        }
    }

    impl Drop for Server {
        fn drop(&mut self) {
            signal("QUIT", self.process.id().into());
            let _ = self.process.wait();
        }
    }

    fn signal(name: &str, process: i64) {
        assert!(Command::new("sh").args(["-c", &format!("kill -{name} {process}")]).status().unwrap().success());
    }

    #[tokio::test]
    #[ignore = "needs PostgreSQL"]
    async fn postgres_keeps_the_contract() {
        let server = Server::start().await;
        check_contract(|| server.location()).await;
    }

    #[tokio::test]
    #[ignore = "needs PostgreSQL"]
    async fn a_schema_that_is_current_takes_no_right_to_create_tables() {
        let server = Server::start().await;
        let owner = Database::new(server.location());
        for statement in [
            "CREATE ROLE replica LOGIN",
            "REVOKE CREATE ON SCHEMA public FROM PUBLIC",
            "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO replica",
        ] {
            owner.execute(query(statement)).await.unwrap();
        }
        assert_eq!(Database::new(server.location_as("replica")).insert_api_key(&api_key("a", None)).await, Ok(()));
    }

    #[tokio::test]
    #[ignore = "needs PostgreSQL"]
    async fn a_ticket_is_good_once_unless_it_has_expired_or_was_forgotten() {
        let server = Server::start().await;
        let database = Database::new(server.location());
        for (id, expires_at) in [("a", now() + 600), ("b", now() + 600), ("c", now() + 600), ("old", 1)] {
            database.insert_ticket(id, expires_at).await.unwrap();
        }
        database.delete_tickets(&["b".into(), "c".into()]).await.unwrap();
        for (id, is_good) in [("a", true), ("a", false), ("b", false), ("c", false), ("old", false)] {
            assert_eq!(database.spend_ticket(id).await, Ok(is_good), "{id}");
        }
        database.remove_expired(now()).await.unwrap();
        assert_eq!(count(&database, "tickets").await, 1);
    }

    #[tokio::test]
    #[ignore = "needs PostgreSQL"]
    async fn connections_that_stall_give_up_their_places() {
        let server = Server::start().await;
        let (database, observer) = (Database::new(server.location()), Database::new(server.location()));
        let mut transactions = Vec::new();
        for _ in 0..16 {
            transactions.push(database.begin().await.unwrap());
        }
        let select = query("SELECT CAST(pid AS BIGINT) FROM pg_stat_activity WHERE state = 'idle in transaction'");
        let stalled: Vec<i64> = observer.fetch_all(select).await.unwrap().iter().map(|row| row.get(0)).collect();
        stalled.iter().for_each(|process| signal("STOP", *process));
        drop(transactions);
        let outcomes = [database.blocks().await, database.blocks().await, database.blocks().await];
        stalled.iter().for_each(|process| signal("CONT", *process));
        assert_eq!((stalled.len(), &outcomes[2]), (16, &Ok(Vec::new())));
    }

    #[tokio::test]
    #[ignore = "needs PostgreSQL"]
    async fn a_replica_that_stalls_in_a_transaction_keeps_no_block_out() {
        let server = Server::start().await;
        let (one, other) = (Database::new(server.location()), Database::new(server.location()));
        let mut stalled = one.begin().await.unwrap();
        stalled.announce(Topic::ApiKey, "a").await.unwrap();
        let block = Block { issuer: "corp".into(), subject: "ann".into() };
        assert!(other.block(&block).await.is_ok() || other.block(&block).await.is_ok());
    }
}
