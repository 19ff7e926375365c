//! Clients whose id is the URL of their description. Each document is on a mock that `metadata_hosts` names.

use serde_json::{Value, json};
use toolgate_tests::sign_in::{LOOPBACK_REDIRECT, OAuthClient, Page, SignInWorld};
use toolgate_tests::{Answer, Gateway, MockApi, assert_has, merged};

use super::steps::*;

struct Setup {
    world: SignInWorld,
    gateway: Gateway,
    host: MockApi,
    client: OAuthClient,
}

impl Setup {
    async fn new() -> Self {
        let (world, gateway) = start(json!({"metadata_hosts": ["127.0.0.1"]})).await;
        let host = MockApi::start().await;
        let client = OAuthClient::with_id(&format!("{}/client.json", host.url));
        Self { world, gateway, host, client }
    }

    fn document(&self, changes: Value) -> Answer {
        let document =
            json!({"client_id": self.client.id, "client_name": "Notes", "redirect_uris": [LOOPBACK_REDIRECT]});
        Answer::json(merged(document, changes))
    }

    async fn page_given(&self, answer: Answer) -> Page {
        self.host.answer(answer);
        first_page(&self.world, &self.gateway, &self.client.flow("a", json!({}))).await
    }
}

#[tokio::test]
async fn a_document_names_its_client_and_is_fetched_once_without_credentials() {
    let setup = Setup::new().await;
    let page = setup.page_given(setup.document(json!({}))).await;
    assert_has(page.text(), "Notes");
    assert_has(page.text(), "published by 127.0.0.1");
    let tokens = tokens_for(&setup.world, &setup.gateway, &setup.client, json!({})).await;
    assert_eq!(status_with(&setup.gateway, &tokens.access).await, 200);
    let request = setup.host.take_one();
    assert_eq!((request.header("authorization"), request.header("cookie")), (None, None));
}

#[tokio::test]
async fn a_bad_document_is_refused_with_its_cause_and_is_not_kept() {
    let setup = Setup::new().await;
    let elsewhere = MockApi::start().await;
    elsewhere.answer(setup.document(json!({})));
    for (answer, cause) in [
        (Answer::empty(302).header("location", &format!("{}/client.json", elsewhere.url)), "302"),
        (Answer::empty(404), "404"),
        (Answer::bytes("text/html", "<p>"), "is not JSON"),
        (setup.document(json!({"padding": "a".repeat(17 << 10)})), "could not be fetched"),
        (setup.document(json!({"client_id": format!("{}/other.json", setup.host.url)})), "does not have that URL"),
        (setup.document(json!({"client_secret": "s"})), "authentication method"),
        (setup.document(json!({"token_endpoint_auth_method": "private_key_jwt"})), "authentication method"),
        (
            setup.document(json!({"token_endpoint_auth_methods_supported": ["private_key_jwt"]})),
            "authentication method",
        ),
    ] {
        assert_stopped(&setup.page_given(answer).await, cause);
    }
    assert_eq!(elsewhere.count(), 0);
    assert_eq!(setup.page_given(setup.document(json!({}))).await.status(), 200);
}

#[tokio::test]
async fn a_document_cannot_allow_its_own_redirect_uri() {
    let mut setup = Setup::new().await;
    setup.client.redirect_uri = "https://unlisted.example/callback".into();
    let document = setup.document(json!({"redirect_uris": [setup.client.redirect_uri]}));
    assert_stopped(&setup.page_given(document).await, "does not list");
}

#[tokio::test]
async fn the_last_good_copy_stands_in_during_an_outage_but_not_once_it_is_withdrawn() {
    let setup = Setup::new().await;
    for (name, control) in [("First", "public, max-age=0"), ("Second", "no-cache")] {
        let document = setup.document(json!({"client_name": name})).header("cache-control", control);
        assert_has(setup.page_given(document).await.text(), name);
    }
    for outage in [Answer::empty(503), Answer::empty(429), Answer::hang_up()] {
        setup.host.take();
        assert_has(setup.page_given(outage).await.text(), "Second");
        assert_ne!(setup.host.count(), 0);
    }
    assert_stopped(&setup.page_given(Answer::empty(410)).await, "410");
    assert_stopped(&setup.page_given(Answer::empty(503)).await, "could not be fetched");
}

#[tokio::test]
async fn an_id_in_another_form_or_under_another_name_of_the_host_is_not_fetched() {
    let Setup { world, gateway, host, client } = Setup::new().await;
    let paths = ["", "/", "/a/../client.json", "/client.json#a"].map(|path| format!("{}{path}", host.url));
    let hosts = ["localhost", "user@127.0.0.1"].map(|name| client.id.replace("127.0.0.1", name));
    for id in paths.iter().chain(&hosts) {
        assert_eq!(first_page(&world, &gateway, &OAuthClient::with_id(id).flow("a", json!({}))).await.status(), 400);
    }
    assert_eq!(host.count(), 0);
}
