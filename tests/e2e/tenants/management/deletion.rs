//! A deleted tenant leaves nothing.

use serde_json::{Value, json};
use toolgate_tests::{PostgresServer, Session, eventually, get_order};

use super::support::{Saas, connect_ann, link_in, send, with_connections_and_approvals};
use crate::tenants::support::member;

/// The tables that have `text` in any column. The log of changes names what was deleted, for an hour.
async fn tables_with(postgres: &PostgresServer, text: &str) -> Vec<String> {
    let tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename <> 'changes' ORDER BY 1";
    let mut found = Vec::new();
    for table in postgres.query(tables).await.lines() {
        if postgres.query(&format!("SELECT * FROM {table}")).await.contains(text) {
            found.push(table.to_owned());
        }
    }
    found
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn no_table_names_a_deleted_tenant_and_its_neighbour_keeps_everything() {
    let (mut saas, postgres) = (Saas::new().await, PostgresServer::running().await);
    saas.use_postgres(&postgres.url());
    with_connections_and_approvals(&mut saas);
    let replica = saas.replica().await;
    let mut tokens = Vec::new();
    for id in ["zenith", "acme-inc"] {
        replica.expect(201, &format!("PUT tenants/{id}"), saas.tenant("hush")).await;
        connect_ann(&saas, &replica, id).await;
        link_in(&saas.refund(&replica, id, 1).await);
        tokens = vec![replica.new_key(id).await.1, saas.sign_in(&replica, "ann", id).await.1.access];
    }
    let used = ["api_keys", "approvals", "connections", "sign_ins", "tenants", "usage"];
    eventually("usage has been written", async || tables_with(&postgres, "acme-inc").await == used).await;
    replica.delete("tenants/acme-inc").await;
    assert_eq!(tables_with(&postgres, "acme-inc").await, [""; 0]);
    assert_eq!(tables_with(&postgres, "zenith").await, used);

    replica.expect(201, "PUT tenants/acme-inc", saas.tenant("hush")).await;
    for token in tokens {
        assert_eq!(get_order(&replica, "acme-inc").token(&token).await.status, 401);
    }
    let ann = saas.token("acme-inc", json!({"sub": "ann", "tenant": "acme-inc"}));
    link_in(&get_order(&replica, "acme-inc").token(&ann).await);
}

#[tokio::test]
async fn a_later_tenant_of_the_id_has_its_own_limits_sessions_recent_calls_and_chart() {
    let mut saas = Saas::new().await;
    saas.template["rate_limits"] = json!([{"per": "server", "requests": 1, "window": "1h"}]);
    saas.template["sessions"] = json!({});
    let replica = saas.replica().await;
    let recent_calls = async || send(replica.request("GET calls?server=a", &Value::Null)).await.message();
    let charted_calls = async || -> u64 {
        let history = send(replica.request("GET history?server=a", &Value::Null)).await.message();
        history["points"].as_array().unwrap().iter().map(|point| point["calls"].as_u64().unwrap()).sum()
    };
    let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"});
    replica.expect(201, "PUT tenants/a", saas.tenant("hush")).await;
    let session = Session::open(&replica, &member(&saas, "a")).await;
    saas.read(&replica, "a").await.success();

    replica.expect(200, "PUT tenants/a", saas.tenant("changed")).await;
    assert_eq!(saas.read(&replica, "a").await.status, 429);
    assert_eq!(session.post(&replica, ping.clone()).await.status, 200);
    assert_ne!(recent_calls().await, json!([]));
    eventually("both calls are charted", async || charted_calls().await == 2).await;

    replica.delete("tenants/a").await;
    replica.expect(201, "PUT tenants/a", saas.tenant("hush")).await;
    assert_eq!(recent_calls().await, json!([]));
    assert_eq!(charted_calls().await, 0);
    assert_eq!(session.post(&replica, ping).await.status, 404);
    saas.read(&replica, "a").await.success();
    eventually("its own call is charted", async || charted_calls().await == 1).await;
}
