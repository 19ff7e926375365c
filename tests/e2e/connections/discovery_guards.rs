//! What an MCP server and its authorization server name is not trusted.

use serde_json::json;
use toolgate_tests::{Answer, Gateway, MockApi, assert_has};

use super::mcp_support::{CONNECT_TOOL, People, Protected, asked, protected};

/// The person gets no further than an error page, and the log has `cause`.
async fn is_refused(people: &People, gateway: &mut Gateway, cause: &str) {
    let page = people.follow_link(gateway, "ann", CONNECT_TOOL).await;
    assert_eq!(page.status(), 503, "{cause}: {page:?}");
    assert!(!page.text().contains(cause));
    gateway.log_with(cause).await;
}

#[tokio::test]
async fn metadata_that_is_unfit_sends_nobody_anywhere() {
    let (people, upstream) = protected().await;
    let mut gateway = people.in_front_of(&upstream.url(), json!({})).await;
    let (good, url) = (upstream.script().metadata.clone(), &upstream.issuer.url);
    for (changes, cause) in [
        (json!({"issuer": format!("{url}/other")}), "has the `issuer`"),
        (json!({"code_challenge_methods_supported": ["plain"]}), "does not offer PKCE"),
        (json!({"code_challenge_methods_supported": null}), "does not offer PKCE"),
        (json!({"authorization_endpoint": "javascript:void(0)"}), "javascript:void(0)"),
        (json!({"authorization_endpoint": url.replace("//", "//ann@")}), "ann@127.0.0.1"),
        (json!({"token_endpoint": null}), "has no `token_endpoint`"),
        (json!({"registration_endpoint": null}), "registers no clients"),
        (json!({"token_endpoint_auth_methods_supported": ["tls_client_auth"]}), "no secret and no public client"),
        (json!({"padding": "x".repeat(70_000)}), "over the limit"),
    ] {
        upstream.change_metadata(changes);
        is_refused(&people, &mut gateway, cause).await;
        upstream.script().metadata = good.clone();
    }
    upstream.script().resource["resource"] = format!("{}/other", upstream.mcp.url).into();
    is_refused(&people, &mut gateway, "which is not the source").await;
    assert!(upstream.issuer.take().iter().all(|seen| seen.target.starts_with("/.well-known/")));
}

#[tokio::test]
async fn no_hop_reaches_another_private_host() {
    let ((people, upstream), private) = (protected().await, MockApi::start().await);
    let resource = upstream.script().resource.clone();
    let metadata = upstream.script().metadata.clone();
    // The source's host is 127.0.0.1, so this is another, which resolves to an address that is not public.
    let plain = private.url.replace("127.0.0.1", "localhost");
    let hops: [fn(&Protected, &str); 3] = [
        |upstream, url| upstream.script().challenge = format!(r#"resource_metadata="{url}/metadata""#),
        |upstream, url| upstream.script().resource["authorization_servers"] = json!([url]),
        |upstream, url| upstream.change_metadata(json!({"registration_endpoint": url})),
    ];
    let secure = plain.replace("http:", "https:");
    for (url, cause) in [(&plain, "neither served over HTTPS"), (&secure, "not a public one")] {
        for hop in hops {
            let mut gateway = people.in_front_of(&upstream.url(), json!({})).await;
            hop(&upstream, url);
            is_refused(&people, &mut gateway, cause).await;
            let mut script = upstream.script();
            (script.challenge, script.resource, script.metadata) = (String::new(), resource.clone(), metadata.clone());
        }
    }

    let mut gateway = people.in_front_of(&upstream.url(), json!({})).await;
    let redirect = Answer::empty(307).header("location", &private.url);
    for (path, cause) in [("/.well-known/oauth-authorization-server", "has no metadata"), ("/register", "answered 307")]
    {
        upstream.script().instead = vec![(path, redirect.clone())];
        is_refused(&people, &mut gateway, cause).await;
    }
    upstream.script().instead = vec![("/token", redirect)];
    assert_eq!(people.follow_link(&gateway, "ann", CONNECT_TOOL).await.status(), 502);
    upstream.script().instead.clear();
    upstream.change_metadata(json!({"token_endpoint": secure}));
    assert_eq!(people.follow_link(&gateway, "ann", CONNECT_TOOL).await.status(), 502);
    gateway.log_with("not a public one").await;

    upstream.script().metadata = metadata;
    upstream.change_metadata(json!({"revocation_endpoint": secure}));
    people.connect(&gateway, "ann").await;
    assert_has(&people.disconnect(&gateway, "ann").await, "cannot revoke it");
    assert_eq!(private.count(), 0);
}

#[tokio::test]
async fn a_configured_issuer_may_be_private_and_is_the_only_one() {
    let (people, upstream) = protected().await;
    let url = upstream.url().replace("127.0.0.1", "localhost");
    upstream.script().resource["resource"] = url.as_str().into();
    is_refused(&people, &mut people.in_front_of(&url, json!({})).await, "nor the configured `issuer`").await;
    let mut gateway = people.in_front_of(&url, json!({"issuer": upstream.issuer.url})).await;
    people.connect(&gateway, "bob").await;
    upstream.move_to_issuer("/other");
    is_refused(&people, &mut gateway, "and not the configured `issuer`").await;
}

#[tokio::test]
async fn a_configured_secret_stays_with_its_first_issuer_on_every_replica() {
    let (people, upstream) = protected().await;
    let oauth = json!({"client_id": "ours", "client_secret": {"file": "client.secret"}});
    people.connect(&people.in_front_of(&upstream.url(), oauth.clone()).await, "bob").await;
    assert!(upstream.sent_to("/token")[0].header("authorization").is_some());
    upstream.move_to_issuer("/other");
    upstream.expire_tokens();
    let mut gateway = people.in_front_of(&upstream.url(), oauth).await;
    is_refused(&people, &mut gateway, "give it as `issuer`").await;
    assert_eq!(people.tools(&gateway, "bob").await, "");
    assert!(upstream.issuer.take().iter().all(|seen| seen.method == "GET"));
}

#[tokio::test]
async fn another_issuer_gets_neither_the_tokens_nor_the_client_of_the_last() {
    let (people, upstream) = protected().await;
    let first = people.in_front_of(&upstream.url(), json!({})).await;
    people.connect(&first, "ann").await;
    people.connect(&first, "bob").await;
    upstream.issuer.take();
    upstream.move_to_issuer("/other");
    upstream.expire_tokens();

    let gateway = people.in_front_of(&upstream.url(), json!({})).await;
    assert_eq!(people.tools(&gateway, "ann").await, CONNECT_TOOL);
    assert_has(&people.disconnect(&gateway, "bob").await, "cannot revoke it");
    assert!(upstream.issuer.take().iter().all(|seen| seen.method == "GET" || seen.target == "/register"));
    people.connect(&gateway, "ann").await;
    assert_eq!(asked(&upstream.issuer.take(), "client_id"), "client-2");
}

#[tokio::test]
async fn a_code_is_not_redeemed_without_the_right_iss() {
    let (people, upstream) = protected().await;
    let gateway = people.in_front_of(&upstream.url(), json!({})).await;
    let issuer = &upstream.issuer.url;
    for (iss, is_promised) in [(Some(format!("{issuer}/")), false), (None, true)] {
        upstream.change_metadata(json!({"authorization_response_iss_parameter_supported": is_promised}));
        upstream.script().iss = iss;
        assert_has(people.follow_link(&gateway, "ann", CONNECT_TOOL).await.text(), "not from the service");
    }
    assert_eq!(upstream.script().issued, 0);
    upstream.script().iss = Some(issuer.clone());
    people.connect(&gateway, "ann").await;
}
