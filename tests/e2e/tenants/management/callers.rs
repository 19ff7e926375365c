//! Keys, blocks, connections and approvals.

use serde_json::{Value, json};
use toolgate_tests::{assert_has, get_order};

use super::support::{Saas, connect_ann, link_in, send, with_connections_and_approvals};

#[tokio::test]
async fn a_key_is_made_on_any_replica_listed_without_its_secret_and_revoked() {
    let saas = Saas::new().await;
    let (one, other) =
        (saas.replica().await, saas.replica_with(json!({"plain": saas.server(json!({}))}), json!({})).await);
    for id in ["acme", "zenith"] {
        one.expect(201, &format!("PUT tenants/{id}"), saas.tenant("hush")).await;
    }
    let (id, key) = other.new_key("acme").await;
    other.new_key("acme").await;
    other.new_key("zenith").await;
    get_order(&other, "acme").token(&key).await.success();
    let listed = other.all("keys", "limit=1&server=acme").await;
    assert_eq!((listed.len(), &listed[0]["created_by"]), (2, &json!("olga")));
    assert!(!json!(listed).to_string().contains(&key));

    for (request, cause) in [
        (json!({"server": "absent", "subject": "ci"}), "no server `absent`"),
        (json!({"server": "plain", "subject": "ci"}), "takes no keys"),
        (json!({"server": "acme", "subject": "ci"}), "would refuse"),
        (json!({"server": "acme", "subject": "ci", "claims": {"sub": "x"}}), "`sub`"),
        (json!({"server": "acme", "subject": "ci", "expires": "soon"}), "expires"),
    ] {
        assert_has(other.expect(422, "POST keys", request).await["message"].as_str().unwrap(), cause);
    }
    other.delete(&format!("keys/{id}")).await;
    assert_eq!(get_order(&other, "acme").token(&key).await.status, 401);
    one.expect(404, &format!("DELETE keys/{id}"), Value::Null).await;
    for event in ["key_created", "key_revoked"] {
        let line = &other.audit_events(event, 1).await[0];
        assert_eq!([&line["subject"], &line["key"]["id"]], ["olga", &id]);
    }
}

#[tokio::test]
async fn a_block_holds_at_once_and_is_listed_and_lifted() {
    let saas = Saas::new().await;
    let replica = saas.replica().await;
    replica.expect(201, "PUT tenants/acme", saas.tenant("hush")).await;
    for (status, issuer, subject) in [
        (201, "corp", "user-1"),
        (200, &saas.issuer.url, "user-1"),
        (201, "corp", "a\nb"),
        (201, "api-key", "ci"),
        (422, "crop", "x"),
    ] {
        replica.expect(status, "POST blocks", json!({"issuer": issuer, "subject": subject})).await;
    }
    assert_eq!(saas.read(&replica, "acme").await.status, 403);
    let listed = replica.all("blocks", "limit=1").await;
    assert_eq!(Vec::from_iter(listed.iter().map(|block| &block["subject"])), ["ci", "a\nb", "user-1"]);
    replica.delete("blocks?issuer=corp&subject=user-1").await;
    saas.read(&replica, "acme").await.success();
    replica.expect(404, "DELETE blocks?issuer=corp&subject=user-1", Value::Null).await;
    let line = &replica.audit_events("unblocked", 1).await[0];
    assert_eq!([&line["subject"], &line["caller"]["subject"]], ["olga", "user-1"]);
}

#[tokio::test]
async fn a_connection_is_listed_without_its_token_and_removed() {
    let mut saas = Saas::new().await;
    with_connections_and_approvals(&mut saas);
    let replica = saas.replica().await;
    replica.expect(201, "PUT tenants/acme", saas.tenant("hush")).await;
    connect_ann(&saas, &replica, "acme").await;
    let read = || get_order(&replica, "acme").token(&saas.token("acme", json!({"sub": "ann", "tenant": "acme"})));
    read().await.success();

    assert!(replica.all("connections", "subject=bob").await.is_empty());
    let listed = &replica.all("connections", "server=acme&subject=ann").await[0];
    assert!(listed["created_at"].is_string() && !listed.to_string().contains("anns-own"));
    let removal = format!("DELETE connections/{}", listed["id"].as_str().unwrap());
    assert_eq!(replica.expect(200, &removal, Value::Null).await["revocation"], "not_possible");
    link_in(&read().await);
    replica.expect(404, &removal, Value::Null).await;
    let line = &replica.audit_events("connection_removed", 1).await[0];
    assert_eq!([&line["subject"], &line["caller"]["subject"]], ["olga", "ann"]);
}

#[tokio::test]
async fn an_operator_sees_and_cancels_requests_but_decides_only_as_an_approver() {
    let mut saas = Saas::new().await;
    with_connections_and_approvals(&mut saas);
    let replica = saas.replica().await;
    replica.expect(201, "PUT tenants/acme", saas.tenant("hush")).await;
    let ask = async |call: toolgate_tests::Rpc| link_in(&call.await).rsplit('/').next().unwrap().to_owned();
    let (first, second) = (ask(saas.refund(&replica, "acme", 1)).await, ask(saas.refund(&replica, "acme", 2)).await);
    let by_key = ask(saas.refund(&replica, "acme", 3).token(&replica.new_key("acme").await.1)).await;
    assert_eq!(replica.all("approvals", "limit=2&server=acme&state=pending").await.len(), 3);
    let shown = replica.show(&format!("approvals/{first}")).await;
    assert_eq!((&shown["can_decide"], shown.get("arguments")), (&json!(false), None));
    let allow = json!({"decision": "allow"});
    replica.expect(403, &format!("POST approvals/{first}/decision"), allow.clone()).await;

    let as_approver = async |subject: &str, line: String, body: &Value| {
        let token = saas.operator(json!({"sub": subject, "tenant": "acme", "groups": ["platform", "finance"]}));
        send(replica.request(&line, body).bearer_auth(token)).await
    };
    let shown = as_approver("olga", format!("GET approvals/{first}"), &Value::Null).await.message();
    assert_eq!((&shown["can_decide"], &shown["arguments"]["id"]), (&json!(true), &json!(1)));
    for (subject, id, status) in
        [("user-1", &first, 403), ("olga", &by_key, 403), ("olga", &first, 200), ("olga", &first, 409)]
    {
        assert_eq!(as_approver(subject, format!("POST approvals/{id}/decision"), &allow).await.status, status);
    }
    replica.expect(409, &format!("DELETE approvals/{first}"), Value::Null).await;
    saas.refund(&replica, "acme", 1).await.success();

    replica.delete(&format!("approvals/{second}")).await;
    replica.expect(404, &format!("GET approvals/{second}"), Value::Null).await;
    assert_eq!(replica.audit_events("approval_withdrawn", 1).await[0]["subject"], "olga");
}
