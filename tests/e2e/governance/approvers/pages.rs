//! The approver's pages.

use serde_json::json;
use toolgate_tests::sign_in::{Browser, Page, form_of};
use toolgate_tests::{PUBLIC_URL, assert_has};

use super::support::{Company, link_in};
use crate::portal::steps::{between, visit};

/// Posts the form of `page` to `link`.
async fn press(browser: &mut Browser, page: &Page, link: &str, decision: &str) -> Page {
    let sealed = between(page.text(), r#"<input type="hidden" name="form" value=""#, "\"").remove(0);
    let form = form_of(&json!({"form": sealed, "decision": decision, "reason": "No invoice"}));
    let first = browser.step(link, Some(form)).await;
    browser.follow(first).await
}

#[tokio::test]
async fn the_page_shows_all_of_a_call_as_text_and_a_rejection_reaches_the_caller() {
    let world = Company::new().await;
    let (one, other) = (world.gateway(world.servers(json!({}))).await, world.gateway(world.servers(json!({}))).await);
    let order = || {
        world.call(&one, "createOrder", json!({"body": {"item": "</pre><b>a\u{202e}b\u{61c}\u{e0041}", "total": 3}}))
    };
    let link = link_in(&order().await);
    let mut browser = world.browser("carol", &[&one, &other]);
    let page = browser.open(&link).await;
    for shown in ["createOrder", "ann at ", "desk-agent", "approve[0]", "args.body.amount", " UTC"] {
        assert_has(page.text(), shown);
    }
    let arguments = between(page.text(), "<pre>", "</pre>").remove(0);
    assert_has(&arguments, r#""item": "</pre><b>a\u{202e}b\u{61c}\u{e0041}""#);
    assert_has(&arguments, r#""tenant": "acme""#);

    assert_has(press(&mut browser, &page, &link, "deny").await.text(), "This call was rejected");
    assert_eq!(press(&mut browser, &page, &link, "allow").await.status(), 409);
    assert_has(&order().await.failure(), "No invoice");
    assert_eq!(world.api.count(), 0);
}

#[tokio::test]
async fn a_form_decides_only_its_own_request_for_the_person_that_it_was_shown_to() {
    let world = Company::new().await;
    let gateway = world.gateway(world.servers(json!({}))).await;
    let (link, second) = (link_in(&world.refund(&gateway, 7).await), link_in(&world.refund(&gateway, 8).await));
    let [mut ann, mut carol] = ["ann", "carol"].map(|person| world.browser(person, &[&gateway]));
    let (anns, carols) = (ann.open(&link).await, carol.open(&link).await);

    assert_eq!(press(&mut carol, &carols, &second, "allow").await.status(), 400);
    assert_eq!(press(&mut ann, &carols, &link, "allow").await.status(), 400);
    assert_eq!(press(&mut ann, &anns, &link, "allow").await.status(), 403);
    assert_eq!(link_in(&world.refund(&gateway, 7).await), link);
    assert_has(press(&mut ann, &anns, &link, "withdraw").await.text(), "withdrawn");
    assert_eq!(carol.open(&link).await.status(), 404);
}

#[tokio::test]
async fn each_person_is_listed_only_what_is_theirs_and_strangers_see_no_request() {
    let world = Company::new().await;
    let gateway = world.gateway(world.servers(json!({}))).await;
    let mut link = String::new();
    for order in 0..7 {
        link = link_in(&world.refund(&gateway, order).await);
    }
    for (person, action) in [("carol", ">Review<"), ("ann", ">View<")] {
        let mut browser = world.browser(person, &[&gateway]);
        assert_eq!(visit(&mut browser, "/").await.text().matches(action).count(), 5);
        let list = visit(&mut browser, "/approvals").await;
        assert_eq!([action, "refundOrder"].map(|text| list.text().matches(text).count()), [7, 7]);
    }
    for stranger in ["bob", "eve"] {
        let mut browser = world.browser(stranger, &[&gateway]);
        assert_has(visit(&mut browser, "/approvals").await.text(), "Nothing is waiting");
        let none = browser.open(&format!("{PUBLIC_URL}/approvals/{}", "0".repeat(32))).await;
        let real = browser.open(&link).await;
        assert_eq!((real.status(), real.text()), (404, none.text()));
    }
}
