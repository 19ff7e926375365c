//! The demo's OpenID provider. Its one client is the gateway, and anyone on this machine may be any of its users.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::Arc;

use askama::Template;
use http::{Method, StatusCode};
use hyper::body::Incoming;
use parking_lot::Mutex;
use serde_json::{Value, json};
use toolgate_core::caller::now;
use toolgate_core::crypto::{digest, hex, is_same_secret};
use toolgate_upstream::credential::SigningKeys;

use super::users::{USERS, User};
use crate::login::{callback_url, proves, random_text};
use crate::pages::{Message, Params, Reply, Request, asset, json_reply, page, redirect};
use crate::state::{Gateway, Settings};
use crate::transport::http::{Response, Service, names_host, read_unreserved};

const CLIENT_ID: &str = "toolgate";
const CODE_SECONDS: u64 = 60;
const TOKEN_SECONDS: u64 = 3600;
/// Past this, the oldest is dropped.
const MAX_CODES: usize = 100;

pub struct Provider {
    url: String,
    keys: SigningKeys,
    client_secret: String,
    gateway: Arc<Gateway>,
    codes: Mutex<VecDeque<Code>>,
}

struct Code {
    text: String,
    user: &'static User,
    challenge: String,
    nonce: Option<String>,
    expires_at: u64,
}

#[derive(Template)]
#[template(path = "demo_users.html")]
struct Picker<'a> {
    action: String,
    users: &'a [User],
}

impl Provider {
    pub fn new(url: String, keys: SigningKeys, client_secret: String, gateway: Arc<Gateway>) -> Self {
        Self { url, keys, client_secret, gateway, codes: Mutex::default() }
    }

    fn route(&self, settings: &Settings, request: &Request) -> Reply {
        match (request.method().as_str(), request.uri().path()) {
            ("GET", "/.well-known/openid-configuration") => json_reply(StatusCode::OK, &self.metadata()),
            ("GET", "/jwks.json") => {
                json_reply(StatusCode::OK, &serde_json::from_str(self.keys.published()).unwrap_or_default())
            }
            ("GET" | "POST", "/authorize") => {
                self.authorize(settings, request).unwrap_or_else(|message| message.reply(settings))
            }
            ("POST", "/token") => self.token(settings, request),
            (_, path) => asset(settings, path).unwrap_or_else(|| error(StatusCode::NOT_FOUND, "not_found")),
        }
    }

    fn metadata(&self) -> Value {
        let url = &self.url;
        json!({
            "issuer": url,
            "authorization_endpoint": format!("{url}/authorize"),
            "token_endpoint": format!("{url}/token"),
            "jwks_uri": format!("{url}/jwks.json"),
            "response_types_supported": ["code"],
            "grant_types_supported": ["authorization_code", "refresh_token"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["ES256"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": ["client_secret_post"],
            "authorization_response_iss_parameter_supported": true,
        })
    }

    /// A GET shows the users, and the page posts the chosen one to the same URL.
    fn authorize(&self, settings: &Settings, request: &Request) -> Result<Reply, Message> {
        let query = request.uri().query().unwrap_or_default();
        let params = Params::parse(query.as_bytes()).map_err(|error| bad_request(&error.to_string()))?;
        let callback = callback_url(settings);
        if params.get("client_id") != Some(CLIENT_ID) || params.get("redirect_uri") != Some(&callback) {
            return Err(bad_request("This provider signs people in only for the demo's gateway"));
        }
        let (Some("code"), Some("S256"), Some(challenge)) =
            (params.get("response_type"), params.get("code_challenge_method"), params.get("code_challenge"))
        else {
            return Err(bad_request("The request is not for a code with an S256 challenge"));
        };
        if request.method() == Method::GET {
            let picker = Picker { action: format!("/authorize?{query}"), users: &USERS };
            return Ok(page(settings, StatusCode::OK, "Pick a demo user", &picker));
        }

        let form = Params::parse(request.body()).unwrap_or_default();
        let user = USERS.iter().find(|user| form.get("user") == Some(user.subject));
        let code = Code {
            text: random_text(),
            user: user.ok_or_else(|| bad_request("The demo has no such user"))?,
            challenge: challenge.to_owned(),
            nonce: params.get("nonce").map(str::to_owned),
            expires_at: now() + CODE_SECONDS,
        };
        let answer = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("code", &code.text), ("iss", &self.url)])
            .extend_pairs(params.get("state").map(|state| ("state", state)))
            .finish();
        let mut codes = self.codes.lock();
        codes.truncate(MAX_CODES - 1);
        codes.push_front(code);
        Ok(redirect(&format!("{callback}?{answer}")))
    }

    fn token(&self, settings: &Settings, request: &Request) -> Reply {
        let Ok(form) = Params::parse(request.body()) else { return error(StatusCode::BAD_REQUEST, "invalid_request") };
        if form.get("client_id") != Some(CLIENT_ID) || !has_secret(&form, "client_secret", &self.client_secret) {
            return error(StatusCode::UNAUTHORIZED, "invalid_client");
        }
        let granted = match form.get("grant_type") {
            Some("authorization_code") => self.redeem(settings, &form).map(|code| (code.user, code.nonce)),
            Some("refresh_token") => {
                let user = USERS.iter().find(|user| has_secret(&form, "refresh_token", &self.refresh_token(user)));
                user.map(|user| (user, None))
            }
            _ => return error(StatusCode::BAD_REQUEST, "unsupported_grant_type"),
        };
        match granted {
            Some((user, nonce)) => self.issue(user, nonce),
            None => error(StatusCode::BAD_REQUEST, "invalid_grant"),
        }
    }

    /// Any attempt spends the code.
    fn redeem(&self, settings: &Settings, form: &Params) -> Option<Code> {
        let mut codes = self.codes.lock();
        let position = codes.iter().position(|code| has_secret(form, "code", &code.text))?;
        let code = codes.remove(position)?;
        let is_good = now() < code.expires_at
            && form.get("redirect_uri")? == callback_url(settings)
            && proves(form.get("code_verifier")?, &code.challenge);
        is_good.then_some(code)
    }

    fn issue(&self, user: &User, nonce: Option<String>) -> Reply {
        let mut claims = Value::Object(user.claims());
        claims["sub"] = user.subject.into();
        claims["aud"] = CLIENT_ID.into();
        claims["iat"] = now().into();
        claims["exp"] = (now() + TOKEN_SECONDS).into();
        if let Some(nonce) = nonce {
            claims["nonce"] = nonce.into();
        }
        let Ok(id_token) = self.keys.sign(claims) else {
            return error(StatusCode::INTERNAL_SERVER_ERROR, "server_error");
        };
        let response = json!({
            "token_type": "Bearer",
            "expires_in": TOKEN_SECONDS,
            // OAuth requires one, though this provider has no API for it to open.
            "access_token": random_text(),
            "refresh_token": self.refresh_token(user),
            "id_token": id_token,
        });
        json_reply(StatusCode::OK, &response)
    }

    /// A confidential client's need not rotate, so it is derived and not stored.
    fn refresh_token(&self, user: &User) -> String {
        hex(&digest(&[self.client_secret.as_bytes(), user.subject.as_bytes()]))
    }
}

impl Service for Provider {
    async fn respond(&self, request: http::Request<Incoming>, _: IpAddr) -> Response {
        if !names_host(&request, None) {
            return error(StatusCode::FORBIDDEN, "access_denied").map(Into::into);
        }
        let settings = self.gateway.snapshot.load().settings.clone();
        let (head, body) = request.into_parts();
        match read_unreserved(body, &settings.limits).await {
            Ok(body) => self.route(&settings, &Request::from_parts(head, body)).map(Into::into),
            Err(error) => error.into(),
        }
    }
}

fn has_secret(form: &Params, name: &str, secret: &str) -> bool {
    form.get(name).is_some_and(|shown| is_same_secret(shown.as_bytes(), secret.as_bytes()))
}

fn error(status: StatusCode, code: &str) -> Reply {
    json_reply(status, &json!({"error": code}))
}

fn bad_request(what: &str) -> Message {
    let advice = "Start the sign-in again from your MCP client.";
    Message::new(StatusCode::BAD_REQUEST, "This sign-in cannot go on", format!("{what}."), advice)
}
