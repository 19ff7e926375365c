//! A connection belongs to one server, source and person, and to the origins that it was made for.

use serde_json::json;
use toolgate_tests::{MockApi, assert_has, eventually, get_order, order};

use super::support::{Accounts, account_in, link_in};

#[tokio::test]
async fn each_person_reaches_their_own_account_with_any_of_their_tokens_and_only_on_that_server() {
    let world = Accounts::new().await;
    let mut servers = world.servers(&[world.oauth_source(json!({}))]);
    servers["b"] = servers["a"].clone();
    let gateway = world.gateway(servers).await;
    for person in ["ann", "bob"] {
        world.connect(&gateway, person).await;
    }
    for person in ["ann", "bob"] {
        assert_eq!(world.account(&gateway, person).await, person);
        let (_, tokens) = world.sign_in(&gateway, person, "a").await;
        assert_eq!(account_in(&get_order(&gateway, "a").token(&tokens.access).await), person);
        link_in(&get_order(&gateway, "b").token(&world.token("b", json!({"sub": person}))).await);
    }
}

#[tokio::test]
async fn sources_keep_their_own_connections_when_they_are_reordered_or_their_path_changes() {
    let world = Accounts::new().await;
    let source = |prefix: &str, path: &str| {
        world.token_source(json!({"prefix": prefix, "base_url": format!("{}{path}", world.api.url)}))
    };
    let call = |gateway: &toolgate_tests::Gateway, prefix: &str| {
        gateway.call("a", &format!("{prefix}getOrder"), order()).token(&world.token_of("ann"))
    };
    let before = world.gateway(world.servers(&[source("x_", ""), source("y_", "")])).await;
    for prefix in ["x_", "y_"] {
        world.paste(&before, "ann", &link_in(&call(&before, prefix).await), &format!("token-{prefix}")).await;
    }
    let after = world.gateway(world.servers(&[source("new_", ""), source("y_", "/v2"), source("x_", "")])).await;
    link_in(&call(&after, "new_").await);
    for prefix in ["x_", "y_"] {
        call(&after, prefix).await.success();
        assert_eq!(world.api.take_one().header("authorization").unwrap(), format!("Bearer token-{prefix}"));
    }
}

#[tokio::test]
async fn no_token_follows_the_api_or_the_token_endpoint_to_another_origin() {
    let (world, elsewhere) = (Accounts::new().await, MockApi::start().await);
    let mut original = world.oauth_source(json!({}));
    original["name"] = "git".into();
    let gateway = world.gateway(world.servers(&[original.clone()])).await;
    world.connect(&gateway, "ann").await;
    for pointer in ["/base_url", "/credential/user_oauth/token_url"] {
        let mut moved = original.clone();
        *moved.pointer_mut(pointer).unwrap() = elsewhere.url.as_str().into();
        let mut browser = world.browser("bob", &[&gateway]);
        let page_from_before = browser.open(&world.link(&gateway, "bob").await).await;
        for (source, is_error) in [(moved, true), (original.clone(), false)] {
            gateway.rewrite_config(world.config(world.servers(&[source]), json!({})));
            let has_changed = async || (world.read(&gateway, "ann").await.result()["isError"] == true) == is_error;
            eventually("the change is in force", has_changed).await;
            if is_error {
                world.link(&gateway, "ann").await;
                assert_has(browser.press(&page_from_before, "allow").await.text(), "was changed");
            }
        }
    }
    assert_eq!(elsewhere.count(), 0);
}

#[tokio::test]
async fn a_block_stops_a_connection_and_its_link_until_it_is_lifted() {
    let world = Accounts::new().await;
    let gateway = world.oauth_gateway().await;
    let link = world.link(&gateway, "ann").await;
    let mut browser = world.browser("ann", &[&gateway]);
    browser.agree(&link).await;
    assert_eq!(world.account(&gateway, "ann").await, "ann");

    gateway.command("block --issuer corp --subject ann").await.success();
    eventually("she is refused", async || world.read(&gateway, "ann").await.status == 403).await;
    assert_eq!(browser.open(&link).await.status(), 403);
    gateway.command("unblock --issuer corp --subject ann").await.success();
    eventually("she is admitted", async || world.read(&gateway, "ann").await.status == 200).await;
    assert_eq!(world.account(&gateway, "ann").await, "ann");
}
