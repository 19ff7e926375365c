//! A public OAuth client.

use serde_json::{Value, json};

use super::browser::Browser;
use super::query::{form_of, random_text, s256};
use crate::{Gateway, PUBLIC_URL, Reply, merged};

pub const LOOPBACK_REDIRECT: &str = "http://127.0.0.1:33418/callback";

/// Its methods take `changes` to the usual parameters, in which null leaves one out.
#[derive(Clone)]
pub struct OAuthClient {
    pub id: String,
    pub redirect_uri: String,
}

/// One authorization request.
pub struct Flow {
    pub url: String,
    pub params: Value,
    pub verifier: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tokens {
    pub access: String,
    /// Empty if there is none.
    pub refresh: String,
    pub scope: String,
}

impl Tokens {
    #[track_caller]
    pub fn of(reply: &Reply) -> Self {
        assert_eq!(reply.status, 200, "{reply:?}");
        let response = reply.message();
        let text = |name: &str| response[name].as_str().unwrap_or_default().to_owned();
        Self { access: text("access_token"), refresh: text("refresh_token"), scope: text("scope") }
    }
}

impl OAuthClient {
    /// One that does not register.
    pub fn with_id(id: &str) -> Self {
        Self { id: id.to_owned(), redirect_uri: LOOPBACK_REDIRECT.to_owned() }
    }

    pub async fn register(gateway: &Gateway) -> Self {
        let reply = Self::registration(gateway, json!({})).await;
        assert_eq!(reply.status, 201, "{reply:?}");
        Self::with_id(reply.message()["client_id"].as_str().unwrap())
    }

    pub async fn registration(gateway: &Gateway, changes: Value) -> Reply {
        let metadata = merged(json!({"client_name": "Agent", "redirect_uris": [LOOPBACK_REDIRECT]}), changes);
        let request = gateway.http.post(format!("{}/register", gateway.base)).body(metadata.to_string());
        Reply::read(request.header("content-type", "application/json").send().await.unwrap()).await
    }

    pub fn flow(&self, server: &str, changes: Value) -> Flow {
        let verifier = random_text();
        let params = json!({
            "response_type": "code",
            "client_id": self.id,
            "redirect_uri": self.redirect_uri,
            "state": random_text(),
            "code_challenge": s256(&verifier),
            "code_challenge_method": "S256",
            "resource": format!("{PUBLIC_URL}/server/{server}"),
        });
        let params = merged(params, changes);
        Flow { url: format!("{PUBLIC_URL}/authorize?{}", form_of(&params)), params, verifier }
    }

    /// Posts a form to an endpoint such as `/token`.
    pub async fn post(&self, gateway: &Gateway, path: &str, form: Value) -> Reply {
        let body = form_of(&merged(json!({"client_id": self.id}), form));
        let request = gateway.http.post(format!("{}{path}", gateway.base)).body(body);
        Reply::read(request.header("content-type", "application/x-www-form-urlencoded").send().await.unwrap()).await
    }

    pub async fn redeem(&self, gateway: &Gateway, flow: &Flow, code: &str, changes: Value) -> Reply {
        let form = json!({
            "grant_type": "authorization_code",
            "code": code,
            "code_verifier": flow.verifier,
            "redirect_uri": flow.params["redirect_uri"],
            "resource": flow.params["resource"],
        });
        self.post(gateway, "/token", merged(form, changes)).await
    }

    pub async fn refresh(&self, gateway: &Gateway, tokens: &Tokens) -> Reply {
        self.post(gateway, "/token", json!({"grant_type": "refresh_token", "refresh_token": tokens.refresh})).await
    }

    /// The person allows `flow`, and the client redeems its code.
    pub async fn finish(&self, gateway: &Gateway, browser: &mut Browser, flow: &Flow) -> Tokens {
        let page = browser.agree(&flow.url).await;
        let code = page.told("code").unwrap_or_else(|| panic!("no code at {page:?}"));
        Tokens::of(&self.redeem(gateway, flow, &code, json!({})).await)
    }
}
