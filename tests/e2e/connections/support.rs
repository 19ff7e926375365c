//! A world with a third party, at which everyone has an account. Its API says whose token it was sent.

use std::ops::Deref;

use serde_json::{Value, json};
use toolgate_tests::sign_in::{Browser, Page, Provider, SignInWorld};
use toolgate_tests::{Gateway, PUBLIC_URL, Reply, Rpc, Seen, assert_has, get_order, merged};

pub struct Accounts {
    pub world: SignInWorld,
    pub third_party: Provider,
}

impl Deref for Accounts {
    type Target = SignInWorld;

    fn deref(&self) -> &SignInWorld {
        &self.world
    }
}

impl Accounts {
    pub async fn new() -> Self {
        Self { world: SignInWorld::new().await, third_party: Provider::start().await }
    }

    /// The third party's API, with these changes to `user_oauth`.
    pub fn oauth_source(&self, changes: Value) -> Value {
        let url = &self.third_party.api.url;
        let oauth = json!({
            "authorize_url": format!("{url}/authorize"),
            "token_url": format!("{url}/token"),
            "client_id": Provider::CLIENT_ID,
            "client_secret": {"file": "client.secret"},
            "scopes": ["repo"],
        });
        self.source(json!({"base_url": format!("{url}/api"), "credential": {"user_oauth": merged(oauth, changes)}}))
    }

    /// The world's own API, with these changes to the source.
    pub fn token_source(&self, changes: Value) -> Value {
        self.source(merged(json!({"credential": {"user_token": {"help": "Look under <Settings>."}}}), changes))
    }

    /// The one server `a`.
    pub fn servers(&self, sources: &[Value]) -> Value {
        json!({"a": self.server(json!({"sources": sources}))})
    }

    pub async fn oauth_gateway(&self) -> Gateway {
        self.gateway(self.servers(&[self.oauth_source(json!({}))])).await
    }

    pub async fn token_gateway(&self) -> Gateway {
        self.gateway(self.servers(&[self.token_source(json!({}))])).await
    }

    pub fn token_of(&self, person: &str) -> String {
        self.token("a", json!({"sub": person}))
    }

    pub fn read(&self, gateway: &Gateway, person: &str) -> Rpc {
        get_order(gateway, "a").token(&self.token_of(person))
    }

    pub fn browser(&self, person: &str, replicas: &[&Gateway]) -> Browser {
        Browser::new(person, replicas, &[&self.provider.api.url, &self.third_party.api.url])
    }

    pub async fn link(&self, gateway: &Gateway, person: &str) -> String {
        link_in(&self.read(gateway, person).await)
    }

    pub async fn connect(&self, gateway: &Gateway, person: &str) {
        let page = self.browser(person, &[gateway]).agree(&self.link(gateway, person).await).await;
        assert_has(page.text(), "Your account is connected");
    }

    pub async fn paste(&self, gateway: &Gateway, person: &str, link: &str, token: &str) -> Page {
        let mut browser = self.browser(person, &[gateway]);
        let page = browser.open(link).await;
        browser.submit(&page, json!({"decision": "allow", "token": token})).await
    }

    /// Whose account a read by `person` reaches.
    pub async fn account(&self, gateway: &Gateway, person: &str) -> String {
        account_in(&self.read(gateway, person).await)
    }

    /// What the third party was sent under `path` since this was last called.
    pub fn sent_to(&self, path: &str) -> Vec<Seen> {
        self.third_party.api.take().into_iter().filter(|seen| seen.target.starts_with(path)).collect()
    }
}

#[track_caller]
pub fn account_in(reply: &Reply) -> String {
    serde_json::from_str::<Value>(&reply.success()).unwrap()["sub"].as_str().unwrap().to_owned()
}

#[track_caller]
pub fn link_in(reply: &Reply) -> String {
    let text = reply.failure();
    let link = text.split_whitespace().find(|word| word.starts_with(PUBLIC_URL));
    link.unwrap_or_else(|| panic!("no link in {text}")).to_owned()
}
