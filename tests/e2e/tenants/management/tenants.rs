//! Putting, reading and listing tenants.

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolgate_tests::{PUBLIC_URL, assert_has, eventually, merged};

use super::support::Saas;

#[tokio::test]
async fn a_tenant_is_served_at_once_follows_on_every_replica_and_each_change_is_audited() {
    let saas = Saas::new().await;
    let (one, other) = (saas.replica().await, saas.replica_with(json!({}), json!({"management": null})).await);
    let created = one.expect(201, "PUT tenants/acme", saas.tenant("first-secret")).await;
    assert_eq!(created["url"], format!("{PUBLIC_URL}/server/acme"));
    assert_eq!((&created["values"], &created["secrets"]), (&json!({"base_url": saas.api.url}), &json!(["api_token"])));
    assert_eq!(one.show("tenants/acme").await, created);
    for secret in ["second-secret", "third-secret"] {
        one.expect(200, "PUT tenants/acme", saas.tenant(secret)).await;
        assert_eq!(saas.secret_sent(&one, "acme").await.unwrap(), secret);
        eventually("the other has it", async || saas.secret_sent(&other, "acme").await.as_deref() == Some(secret))
            .await;
    }
    one.delete("tenants/acme").await;
    assert_eq!(saas.read(&one, "acme").await.status, 404);
    eventually("the other has lost it", async || saas.read(&other, "acme").await.status == 404).await;

    for event in ["tenant_created", "tenant_changed", "tenant_deleted"] {
        let line = &one.audit_events(event, 1).await[0];
        assert_eq!([&line["subject"], &line["server"], &line["address"]], ["olga", "acme", "127.0.0.1"]);
        assert!(!line.to_string().contains("-secret"));
    }
}

#[tokio::test]
async fn a_faulty_request_names_its_cause_and_changes_nothing() {
    let saas = Saas::new().await;
    let replica = saas.replica_with(json!({"Fixed": saas.server(json!({}))}), json!({})).await;
    let before = replica.expect(201, "PUT tenants/acme", saas.tenant("kept")).await;
    let good = &saas.tenant("other")["values"];
    let with = |values| json!({"template": "customer", "values": merged(good.clone(), values)});
    for (status, line, body, cause) in [
        (422, "PUT tenants/acme", with(json!({"api_token": {"env": "HOME"}})), "values.api_token"),
        (422, "PUT tenants/acme", with(json!({"api_token": {"file": "state.key"}})), "values.api_token"),
        (422, "PUT tenants/acme", with(json!({"api_token": null})), "values.api_token"),
        (422, "PUT tenants/acme", with(json!({"base_url": "http://localhost"})), "`hosts`"),
        (422, "PUT tenants/acme", with(json!({"refund_limt": 1})), "refund_limit"),
        (422, "PUT tenants/acme", json!({"template": "absent"}), "absent"),
        (422, "PUT tenants/acme", json!({"template": 7}), "template"),
        (422, "PUT tenants/acme", json!({"template": "customer", "sources": []}), "sources"),
        (422, "PUT tenants/acme", json!(["customer", {}]), "no object"),
        (422, "PUT tenants/a%2Fb", saas.tenant("other"), "id"),
        (413, "PUT tenants/acme", saas.tenant(&"x".repeat(70_000)), "limit"),
        (400, "PUT tenants/acme", Value::Null, "body"),
        (409, "PUT tenants/ACME", saas.tenant("other"), "`acme`"),
        (409, "PUT tenants/fixed", saas.tenant("other"), "`Fixed`"),
        (404, "DELETE tenants/Fixed", Value::Null, "a file's"),
        (404, "DELETE tenants/ACME", Value::Null, "No tenant"),
        (405, "POST tenants", Value::Null, "GET"),
        (400, "GET tenants?limit=0", Value::Null, "limit"),
        (400, "GET tenants?page=2", Value::Null, "page"),
        (422, "GET tenants/%00", Value::Null, "NUL"),
        (422, "GET tenants?cursor=!", Value::Null, "cursor"),
    ] {
        assert_has(replica.expect(status, line, body).await["message"].as_str().unwrap(), cause);
    }
    assert_eq!(replica.all("tenants", "").await, [before]);
    assert_eq!(saas.secret_sent(&replica, "acme").await.unwrap(), "kept");
}

#[tokio::test]
async fn of_conditional_changes_that_race_on_two_replicas_one_succeeds() {
    let saas = Saas::new().await;
    let replicas = [saas.replica().await, saas.replica().await];
    let race = async |lines: [&str; 2], header: &str, value: &str| {
        let attempt = |index: usize| {
            let (replica, body) = (&replicas[index % 2], saas.tenant(&format!("secret-{index}")));
            replica.send(replica.request(lines[index / 2 % 2], &body).header(header, value))
        };
        let mut statuses = Vec::from_iter(join_all((0..8).map(attempt)).await.iter().map(|reply| reply.status));
        statuses.sort_unstable();
        statuses
    };
    let put = ["PUT tenants/acme"; 2];
    assert_eq!(race(put, "if-match", "*").await, [412; 8]);
    assert_eq!(race(put, "if-none-match", "*").await, [201, 412, 412, 412, 412, 412, 412, 412]);
    let etag = replicas[0].show("tenants/acme").await["etag"].as_str().unwrap().to_owned();
    assert_eq!(race(put, "if-match", &format!("W/{etag}")).await, [412; 8]);
    assert_eq!(race(put, "if-match", &format!("\"0\", {etag}")).await, [200, 412, 412, 412, 412, 412, 412, 412]);
    assert_eq!(race(["DELETE tenants/acme"; 2], "if-match", &etag).await, [412; 8]);
    let by_case = race(["PUT tenants/zed", "PUT tenants/Zed"], "accept", "*/*").await;
    assert_eq!(by_case, [200, 200, 200, 201, 409, 409, 409, 409]);
}

#[tokio::test]
async fn lists_are_paged_and_a_tenant_whose_template_is_gone_is_kept_and_says_so() {
    let saas = Saas::new().await;
    let replica = saas.replica().await;
    let ids = ["a", "b", "c", "d", "e"];
    for id in ids {
        replica.expect(201, &format!("PUT tenants/{id}"), saas.tenant(id)).await;
    }
    let listed = replica.all("tenants", "limit=2&template=customer").await;
    assert_eq!(Vec::from_iter(listed.iter().map(|tenant| &tenant["id"])), ids);
    assert_eq!(replica.show("tenants?limit=5").await["next"], Value::Null);
    assert!(replica.all("tenants", "template=other").await.is_empty());
    let template = &replica.all("templates", "limit=1").await[0];
    assert_eq!((&template["takes_keys"], &template["values"][1]["type"]), (&json!(true), &json!("secret")));

    replica.rewrite_config(saas.config(json!({}), saas.settings(json!({"templates": null}))));
    eventually("it has a problem", async || replica.show("tenants/a").await["problem"].is_string()).await;
    assert_eq!(saas.secret_sent(&replica, "a").await, None);
    replica.rewrite_config(saas.config(json!({}), saas.settings(json!({}))));
    eventually("it is back", async || saas.secret_sent(&replica, "a").await.is_some()).await;
}

#[tokio::test]
async fn the_commands_know_a_stored_tenant() {
    let saas = Saas::new().await;
    let replica = saas.replica().await;
    replica.expect(201, "PUT tenants/acme", saas.tenant("hush")).await;
    let caller = r#"--server acme --claims {"tenant":"acme"}"#;
    let key = replica.create_key(&format!("--subject ci {caller}")).await;
    toolgate_tests::get_order(&replica, "acme").token(&key).await.success();
    assert_has(&replica.command(&format!("tools {caller}")).await.success(), "getOrder");
    let arguments = r#"getOrder {"id":7,"tenant":"acme"}"#;
    assert_has(&replica.command(&format!("explain {caller} {arguments}")).await.success(), "allow");
    saas.api.take();
    replica.command(&format!("call {caller} {arguments}")).await.success();
    assert_eq!(saas.api.take_one().header("authorization"), Some("Bearer hush"));
    assert_has(&replica.command("check").await.success(), "1 tenant in the database");
    let mut stricter = saas.settings(json!({}));
    stricter["templates"]["customer"]["values"]["base_url"]["hosts"] = json!(["*.example.com"]);
    assert_has(&saas.run(&saas.config(json!({}), stricter), "check", &[]).await.failure(), "server acme");

    let mut stdio = tokio::process::Command::new(toolgate_tests::binary());
    stdio.args(format!("stdio {caller} --config").split(' ')).arg(&replica.config_file);
    let output = stdio.stdin(std::process::Stdio::null()).output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
}
