//! Replicas on PostgreSQL agree, whatever fails while tenants change.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::Value;
use toolgate_tests::{PostgresServer, eventually};

use super::support::{Replica, Saas};

const WRITERS: usize = 6;
const TENANTS_OF_WRITER: usize = 5;
/// Every writer changes this one, which is the last.
const CONTESTED: usize = WRITERS * TENANTS_OF_WRITER;

/// A tenant's secret, or `None` if it does not exist.
type State = Option<String>;

struct Load<'a> {
    saas: &'a Saas,
    replicas: &'a [Replica; 2],
    /// For each tenant, its last acknowledged state and those that were sent since without an answer.
    possible: RefCell<Vec<Vec<State>>>,
    acknowledged: Cell<usize>,
    failed: Cell<usize>,
    is_over: Cell<bool>,
}

impl Load<'_> {
    async fn write(&self, writer: usize) {
        let mut random = fastrand::Rng::with_seed(writer as u64);
        while !self.is_over.get() {
            let own = writer * TENANTS_OF_WRITER + random.usize(..TENANTS_OF_WRITER);
            let tenant = if random.usize(..5) == 0 { CONTESTED } else { own };
            let state = (random.usize(..4) > 0).then(|| format!("secret-{}", random.u64(..)));
            let replica = &self.replicas[random.usize(..2)];
            let request = match &state {
                Some(secret) => replica.request(&format!("PUT tenants/t{tenant}"), &self.saas.tenant(secret)),
                None => replica.request(&format!("DELETE tenants/t{tenant}"), &Value::Null),
            };
            let status = request.bearer_auth(&replica.token).send().await.map(|reply| reply.status().as_u16()).ok();
            assert!(matches!(status, None | Some(200 | 201 | 204 | 404 | 409 | 503)), "{status:?}");
            let is_acknowledged = matches!(status, Some(200 | 201 | 204 | 404));
            self.note(tenant, state, is_acknowledged);
            if !is_acknowledged {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        }
    }

    fn note(&self, tenant: usize, state: State, is_acknowledged: bool) {
        let possible = &mut self.possible.borrow_mut()[tenant];
        if is_acknowledged && tenant != CONTESTED {
            possible.clear();
        }
        possible.push(state);
        (if is_acknowledged { &self.acknowledged } else { &self.failed }).update(|count| count + 1);
    }

    async fn call(&self) {
        while !self.is_over.get() {
            self.saas.read(&self.replicas[0], "steady").await.success();
        }
    }
}

async fn rises(count: &Cell<usize>, by: usize) {
    let wanted = count.get() + by;
    eventually("changes go on", async || count.get() >= wanted).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn after_a_killed_replica_and_a_crashed_database_all_serve_what_was_acknowledged() {
    let (mut saas, mut postgres) = (Saas::new().await, PostgresServer::running().await);
    saas.use_postgres(&postgres.url());
    let replicas = [saas.replica().await, saas.replica().await];
    replicas[0].expect(201, "PUT tenants/steady", saas.tenant("steady")).await;
    let load = Load {
        saas: &saas,
        replicas: &replicas,
        possible: vec![vec![None]; CONTESTED + 1].into(),
        acknowledged: Cell::new(0),
        failed: Cell::new(0),
        is_over: Cell::new(false),
    };
    let failures = async {
        rises(&load.acknowledged, 100).await;
        replicas[1].signal("KILL");
        rises(&load.acknowledged, 20).await;
        // It takes no changes, so it must learn of each from the database, before the outage and after it.
        let replacement = saas.replica().await;
        postgres.stop();
        rises(&load.failed, 5).await;
        postgres.start().await;
        rises(&load.acknowledged, 20).await;
        load.is_over.set(true);
        replacement
    };
    let (replacement, ..) =
        tokio::join!(failures, load.call(), join_all((0..WRITERS).map(|writer| load.write(writer))));

    let fresh = saas.replica().await;
    for (tenant, possible) in load.possible.take().iter().enumerate() {
        let id = format!("t{tenant}");
        let stored = saas.secret_sent(&fresh, &id).await;
        assert!(possible.contains(&stored), "{id} is {stored:?}, and none of {possible:?}");
        for replica in [&replicas[0], &replacement] {
            eventually("the replicas agree", async || saas.secret_sent(replica, &id).await == stored).await;
        }
    }
}
