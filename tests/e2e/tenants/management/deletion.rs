//! A deleted tenant leaves nothing.

use serde_json::json;
use toolgate_tests::{PostgresServer, get_order};

use super::support::{Saas, connect_ann, link_in, with_connections_and_approvals};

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
    let used = ["api_keys", "approvals", "connections", "sign_ins", "tenants"];
    assert_eq!(tables_with(&postgres, "acme-inc").await, used);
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
