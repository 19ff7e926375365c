//! Reading and deciding a request with a bearer token.

use serde_json::json;
use toolgate_tests::{PUBLIC_URL, assert_has, eventually};

use super::support::{Company, get, link_in, post};

#[tokio::test]
async fn without_any_login_a_token_lists_reads_and_decides_a_request_once_and_that_is_audited() {
    let world = Company::new().await;
    let mut config = world.config(world.servers(json!({})), json!({}));
    config["issuers"]["corp"] = json!({"url": world.issuer.url});
    let gateway = toolgate_tests::Gateway::start(world.folder(), config, &[]).await;
    let link = link_in(&world.refund(&gateway, 9_007_199_254_740_993).await);
    let carol = world.approver("carol", json!({}));

    let list = get(&gateway, &format!("{PUBLIC_URL}/approvals"), &carol).await.message();
    assert_eq!((&list["to_decide"][0]["url"], &list["own"]), (&json!(link), &json!([])));
    let request = get(&gateway, &link, &carol).await.message();
    assert_eq!(request["arguments"]["id"], 9_007_199_254_740_993_u64);
    assert_eq!(request["caller"], json!({"issuer": world.issuer.url, "subject": "ann", "client_id": "desk-agent"}));

    for malformed in [json!({}), json!({"decision": "yes"}), json!({"decision": "deny", "reason": "x".repeat(1001)})] {
        assert_eq!(post(&gateway, &link, &carol, malformed).await.status, 400);
    }
    assert_eq!(post(&gateway, &link, &carol, json!({"decision": "allow", "reason": "Checked"})).await.status, 200);
    assert_eq!(post(&gateway, &link, &carol, json!({"decision": "deny"})).await.status, 409);
    world.refund(&gateway, 9_007_199_254_740_993).await.success();
    assert_eq!(get(&gateway, &link, &carol).await.message()["state"], "spent");

    let granted = || gateway.audit_lines().into_iter().find(|line| line.to_string().contains("approval_granted"));
    eventually("the decision is audited", async || granted().is_some()).await;
    let line = granted().unwrap();
    assert_eq!([&line["subject"], &line["requested_by"]["subject"], &line["reason"]], ["carol", "ann", "Checked"]);
}

#[tokio::test]
async fn a_token_that_names_a_server_never_approves_and_no_server_can_have_the_audience() {
    let world = Company::new().await;
    let mut servers = world.servers(json!({}));
    servers["b"] = world.server(json!({"auth": {"issuers": ["corp"], "claims": {}, "audiences": ["api://b"]}}));
    let gateway = world.gateway(servers.clone()).await;
    let link = link_in(&world.refund(&gateway, 7).await);
    let (own, allow) = (format!("{PUBLIC_URL}/approvals"), json!({"decision": "allow"}));
    let with = |other: &str| world.approver("carol", json!({"aud": [own, other]}));

    let signed_in = world.sign_in(&gateway, "carol", "a").await.1.access;
    for token in [
        with(&format!("{PUBLIC_URL}/server/a")),
        with(&format!("{PUBLIC_URL}/server/gone")),
        with("api://b"),
        signed_in,
    ] {
        assert_eq!(post(&gateway, &link, &token, allow.clone()).await.status, 401);
    }
    assert_eq!(post(&gateway, &link, &with("account"), allow).await.status, 200);

    servers["b"]["auth"]["audiences"] = json!([own]);
    assert_has(&world.run(&world.config(servers, json!({})), "check", &[]).await.failure(), "approvers' tokens");
}

#[tokio::test]
async fn a_stranger_cannot_tell_a_request_from_none_and_the_caller_can_only_withdraw_it() {
    let world = Company::new().await;
    let gateway = world.gateway(world.servers(json!({}))).await;
    let link = link_in(&world.refund(&gateway, 7).await);
    let unknown = format!("{PUBLIC_URL}/approvals/{}", "0".repeat(32));
    for token in [world.approver("bob", json!({})), world.approver("eve", json!({})), "made-up".to_owned()] {
        let (real, none) = (get(&gateway, &link, &token).await, get(&gateway, &unknown, &token).await);
        assert_eq!((real.status, &real.body), (none.status, &none.body));
        assert_eq!(post(&gateway, &link, &token, json!({"decision": "withdraw"})).await.status, none.status);
        assert!(!get(&gateway, &format!("{PUBLIC_URL}/approvals"), &token).await.body.contains("refundOrder"));
    }

    let (ann, carol) = (world.approver("ann", json!({})), world.approver("carol", json!({})));
    let decide = async |link, token, decision| post(&gateway, link, token, json!({"decision": decision})).await.status;
    assert_eq!(decide(&link, &ann, "allow").await, 403);
    assert_eq!(decide(&link, &carol, "withdraw").await, 403);
    assert_eq!(decide(&link, &ann, "withdraw").await, 200);
    assert_eq!(decide(&link, &carol, "allow").await, 404);

    let again = link_in(&world.refund(&gateway, 7).await);
    assert_eq!(decide(&again, &carol, "deny").await, 200);
    assert_eq!(decide(&again, &ann, "withdraw").await, 409);
    assert_eq!(world.api.count(), 0);
}

#[tokio::test]
async fn whoever_made_the_callers_key_cannot_approve() {
    let world = Company::new().await;
    let gateway = world.gateway(world.servers(json!({}))).await;
    let key = gateway.create_key(r#"--server a --subject robot --created-by carol --claims {"tenant":"acme"}"#).await;
    let link = link_in(&world.refund(&gateway, 7).token(&key).await);
    let allow =
        async |person| post(&gateway, &link, &world.approver(person, json!({})), json!({"decision": "allow"})).await;
    assert_has(&allow("carol").await.body, "You made the API key");
    assert_eq!(allow("ann").await.status, 200);
}
