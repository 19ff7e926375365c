//! A person's own usage on the home page.

use serde_json::json;
use toolgate_tests::sign_in::{Page, SignInWorld};
use toolgate_tests::{Answer, assert_has, eventually, get_order};

use super::steps::*;

fn counts(page: &Page) -> Vec<String> {
    let (_, section) = page.text().split_once("Your usage").unwrap();
    between(section, "<span>", "</span>")
}

#[tokio::test]
async fn a_person_sees_their_own_calls_also_those_of_a_replica_that_has_drained() {
    let (world, gateway) = start().await;
    let mut other = world.gateway(two_servers(&world)).await;
    let (_, tokens) = world.sign_in(&gateway, "ann", "a").await;
    let (mut ann, mut bob) = (world.browser("ann", &[&gateway]), world.browser("bob", &[&gateway]));
    get_order(&gateway, "a").token(&tokens.access).await.success();
    world.api.answer(Answer::empty(404));
    get_order(&other, "a").token(&tokens.access).await.failure();
    other.signal("TERM");
    other.ended().await;

    eventually("both are counted", async || counts(&visit(&mut ann, "/").await) == ["2 calls, 1 failed"]).await;
    assert_has(visit(&mut bob, "/").await.text(), "No tool has been called in your name");
}

#[tokio::test]
async fn without_a_retention_the_page_has_no_usage() {
    let world = SignInWorld::new().await;
    let gateway = world.gateway_with(two_servers(&world), json!({"usage": {"retention": "0s"}})).await;
    let page = visit(&mut world.browser("ann", &[&gateway]), "/").await;
    assert_has(page.text(), "Signed-in applications");
    assert!(!page.text().contains("Your usage"));
}
