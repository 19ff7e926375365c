//! Usage over all replicas.

use serde_json::{Value, json};
use toolgate_tests::{Answer, PostgresServer, eventually, get_order};

use super::support::{Replica, Saas};

/// Each key with its calls and errors, read a page of one at a time.
async fn usage(replica: &Replica, query: &str) -> Value {
    let sums = replica.all("usage", &format!("{query}&limit=1")).await;
    sums.iter().map(|sum| (sum["key"].as_str().unwrap().to_owned(), json!([sum["calls"], sum["errors"]]))).collect()
}

async fn becomes(replica: &Replica, query: &str, expected: Value) {
    eventually(&format!("{query} gives {expected}"), async || usage(replica, query).await == expected).await;
}

#[tokio::test]
async fn calls_are_summed_over_replicas_for_a_stated_time_and_go_with_their_tenant() {
    let saas = Saas::new().await;
    let replicas = [saas.replica().await, saas.replica().await];
    let first = &replicas[0];
    first.expect(201, "PUT tenants/acme", saas.tenant("secret")).await;
    let [ann, bob] = ["ann", "bob"].map(|name| saas.token("acme", json!({"tenant": "acme", "sub": name})));
    for (replica, made_up) in replicas.iter().zip(["one", "another"]) {
        eventually("it is served", async || replica.list("acme").token(&ann).await.status == 200).await;
        saas.api.answer(Answer::json(json!({})));
        get_order(replica, "acme").token(&ann).await.success();
        saas.api.answer(Answer::empty(404));
        get_order(replica, "acme").token(&bob).await.failure();
        replica.call("acme", made_up, json!({})).token(&bob).await;
        assert_eq!(get_order(replica, "acme").await.status, 401);
    }

    becomes(first, "server=acme", json!({"getOrder": [4, 2], "(other)": [2, 2]})).await;
    let [ann, bob] = ["ann", "bob"].map(|name| format!("{}#{name}", saas.issuer.url));
    becomes(first, "server=acme&by=caller", json!({ann: [2, 0], bob: [4, 4]})).await;
    assert_eq!(usage(first, "by=server").await, json!({"acme": [6, 4]}));
    for by in ["hour", "day"] {
        let periods = first.all("usage", &format!("by={by}")).await;
        assert_eq!(periods.iter().map(|sum| sum["calls"].as_u64().unwrap()).sum::<u64>(), 6);
    }
    let later = first.show("usage?from=2999-01-01T10:30:00Z&to=2999-01-01T11:30:00Z").await;
    assert_eq!(later, json!({"usage": [], "from": "2999-01-01T10:00:00Z", "to": "2999-01-01T12:00:00Z", "next": null}));
    assert_eq!(usage(first, "to=2001-01-01T00:00:00Z").await, json!({}));
    let backwards = "from=2030-01-02T00:00:00Z&to=2030-01-01T00:00:00Z";
    for (status, query) in [(400, "by=colour"), (400, "from=yesterday"), (404, "server=nobody"), (422, backwards)] {
        first.expect(status, &format!("GET usage?{query}"), Value::Null).await;
    }

    first.delete("tenants/acme").await;
    first.expect(201, "PUT tenants/acme", saas.tenant("secret")).await;
    assert_eq!(usage(&replicas[1], "by=server").await, json!({}));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn calls_during_an_outage_are_counted_once_afterwards() {
    let (mut saas, mut postgres) = (Saas::new().await, PostgresServer::running().await);
    saas.use_postgres(&postgres.url());
    let mut replica = saas.replica().await;
    replica.expect(201, "PUT tenants/acme", saas.tenant("secret")).await;
    saas.read(&replica, "acme").await.success();
    postgres.stop();
    saas.read(&replica, "acme").await.success();
    replica.gateway.log_with("usage is held in memory").await;
    saas.read(&replica, "acme").await.success();
    postgres.start().await;
    replica.gateway.log_with("the database answers again").await;
    becomes(&replica, "server=acme", json!({"getOrder": [3, 0]})).await;
}
