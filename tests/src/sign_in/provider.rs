//! An OpenID provider as companies have them: it registers no clients, rejects `resource`, and its codes and refresh
//! tokens each work once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use jsonwebtoken::Algorithm;
use serde_json::{Value, json};

use super::query::{form_of, query_value, random_text, s256};
use crate::{Answer, Issuer, MockApi, Seen, merged};

pub struct Provider {
    pub api: MockApi,
    pub issuer: Issuer,
    state: Arc<Mutex<ProviderState>>,
}

#[derive(Default)]
pub struct ProviderState {
    /// The claims of each person who can sign in. At first those are `ann` and `bob`.
    pub people: HashMap<String, Value>,
    /// Laid over the metadata, over each ID token's claims, and over each token response. Null takes a member out.
    pub metadata_changes: Value,
    pub id_token_changes: Value,
    pub response_changes: Value,
    /// What the token endpoint says during an outage.
    pub failure: Option<Answer>,
    /// Of the token endpoint's answers.
    pub delay: Duration,
    /// Each authorization request's path and query.
    pub authorizations: Vec<String>,
    /// Attempts, whatever came of them.
    pub refreshes: usize,
    /// Every access and refresh token so far.
    pub issued: Vec<String>,
    codes: HashMap<String, Grant>,
    refresh_tokens: HashMap<String, Grant>,
    access_tokens: HashMap<String, Grant>,
}

#[derive(Clone)]
struct Grant {
    person: String,
    /// The authorization request's path and query.
    request: String,
}

impl Provider {
    pub const CLIENT_ID: &str = "toolgate";

    pub async fn start() -> Self {
        let api = MockApi::start().await;
        let issuer = Issuer::new(&api.url, Algorithm::ES256);
        let state = Arc::new(Mutex::new(ProviderState {
            people: ["ann", "bob"].map(|name| (name.to_owned(), json!({}))).into(),
            metadata_changes: json!({}),
            id_token_changes: json!({}),
            response_changes: json!({}),
            ..ProviderState::default()
        }));
        let (signer, shared) = (issuer.clone(), state.clone());
        api.answer_with(move |seen| shared.lock().unwrap().answer(seen, &signer));
        Self { api, issuer, state }
    }

    pub fn state(&self) -> MutexGuard<'_, ProviderState> {
        self.state.lock().unwrap()
    }

    pub fn set_person(&self, name: &str, claims: Value) {
        self.state().people.insert(name.to_owned(), claims);
    }
}

impl ProviderState {
    /// Makes every access token so far stop working.
    pub fn expire_access_tokens(&mut self) {
        self.access_tokens.clear();
    }

    pub fn revoke_refresh_tokens(&mut self) {
        self.refresh_tokens.clear();
    }

    fn answer(&mut self, seen: &Seen, issuer: &Issuer) -> Answer {
        match seen.target.split('?').next().unwrap() {
            "/.well-known/openid-configuration" => Answer::json(self.metadata(&issuer.url)),
            "/keys" => Answer::json(issuer.jwks()),
            "/authorize" => self.authorize(seen, &issuer.url),
            "/token" => self.token(seen, issuer).after(self.delay),
            path if path == "/userinfo" || path.starts_with("/api/") => self.userinfo(seen),
            _ => Answer::empty(404),
        }
    }

    fn metadata(&self, url: &str) -> Value {
        let metadata = json!({
            "issuer": url,
            "authorization_endpoint": format!("{url}/authorize"),
            "token_endpoint": format!("{url}/token"),
            "userinfo_endpoint": format!("{url}/userinfo"),
            "jwks_uri": format!("{url}/keys"),
            "authorization_response_iss_parameter_supported": true,
        });
        merged(metadata, self.metadata_changes.clone())
    }

    /// The browser's cookie `person` says who is signed in.
    fn authorize(&mut self, seen: &Seen, url: &str) -> Answer {
        let request = seen.target.clone();
        self.authorizations.push(request.clone());
        if query_value(&request, "resource").is_some() {
            return Answer::empty(400);
        }
        let mut cookies = seen.header("cookie").unwrap_or_default().split("; ");
        let person = cookies.find_map(|cookie| cookie.strip_prefix("person=")).unwrap_or_default().to_owned();
        let mut response = json!({"state": query_value(&request, "state"), "iss": url});
        let redirect_uri = query_value(&request, "redirect_uri").unwrap();
        if self.people.contains_key(&person) {
            let code = random_text();
            response["code"] = code.as_str().into();
            self.codes.insert(code, Grant { person, request });
        } else {
            response["error"] = "access_denied".into();
        }
        Answer::empty(302).header("location", &format!("{redirect_uri}?{}", form_of(&response)))
    }

    fn token(&mut self, seen: &Seen, issuer: &Issuer) -> Answer {
        let refresh_token = seen.field("refresh_token");
        self.refreshes += usize::from(refresh_token.is_some());
        if let Some(failure) = &self.failure {
            return failure.clone();
        }
        let grant = match &refresh_token {
            Some(token) => self.refresh_tokens.remove(token),
            None => self.codes.remove(&seen.field("code").unwrap_or_default()).filter(|grant| {
                query_value(&grant.request, "code_challenge") == seen.field("code_verifier").as_deref().map(s256)
                    && query_value(&grant.request, "redirect_uri") == seen.field("redirect_uri")
            }),
        };
        let Some(grant) = grant.filter(|grant| self.people.contains_key(&grant.person)) else {
            return Answer::json(json!({"error": "invalid_grant"})).status(400);
        };
        let nonce = query_value(&grant.request, "nonce").filter(|_| refresh_token.is_none());
        let claims = merged(self.claims(&grant.person), json!({"aud": Provider::CLIENT_ID, "nonce": nonce}));
        let (access_token, refresh_token) = (random_text(), random_text());
        let response = json!({
            "token_type": "Bearer",
            "expires_in": 3600,
            "access_token": access_token,
            "refresh_token": refresh_token,
            "scope": query_value(&grant.request, "scope"),
            "id_token": issuer.token(merged(claims, self.id_token_changes.clone())),
        });
        self.issued.extend([access_token.clone(), refresh_token.clone()]);
        self.access_tokens.insert(access_token, grant.clone());
        self.refresh_tokens.insert(refresh_token, grant);
        Answer::json(merged(response, self.response_changes.clone()))
    }

    fn userinfo(&self, seen: &Seen) -> Answer {
        let token = seen.header("authorization").unwrap_or_default().trim_start_matches("Bearer ");
        match self.access_tokens.get(token).filter(|grant| self.people.contains_key(&grant.person)) {
            Some(grant) => Answer::json(self.claims(&grant.person)),
            None => Answer::empty(401),
        }
    }

    fn claims(&self, person: &str) -> Value {
        merged(json!({"sub": person, "email": format!("{person}@example.com")}), self.people[person].clone())
    }
}
