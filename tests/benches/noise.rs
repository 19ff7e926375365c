//! The kinds of noise: for each, a server, what its API answers, and the request that its clients repeat.

use std::time::Duration;

use serde_json::{Value, json};
use toolgate_core::caller::now;
use toolgate_tests::{Answer, FOREVER, Gateway, PUBLIC_URL, Rpc, Seen, World, http_client, merged};

use crate::plan::{KIB, MIB, SERVER};
use crate::specs::{self, arguments, item};

/// The id of the noisy tenant's server.
pub const NOISY: &str = "noisy";
/// The start of every opaque token that the introspection endpoint accepts.
pub const GOOD_TOKEN: &str = "good-";
/// The one item for which the noisy tenant's API behaves.
pub const ORDINARY_ID: u32 = 999;
/// Just within the default `limits.request_body`.
const LARGE_BODY: usize = 8_000_000;
/// Stands in a request for JSON text that would be costly to build as a value.
const PLACEHOLDER: &str = "<text>";

#[derive(Clone, Copy, PartialEq)]
pub enum Noise {
    LargeWrites,
    HostileShapes,
    CostlyConditions,
    UniqueItems,
    SlowCalls,
    UnreadReplies,
    JunkTokens,
    TinyChunks,
}

impl Noise {
    pub const ALL: [(&str, Self); 8] = [
        ("Large valid writes", Self::LargeWrites),
        ("Hostile shapes", Self::HostileShapes),
        ("Costly conditions", Self::CostlyConditions),
        ("`uniqueItems`", Self::UniqueItems),
        ("Slow calls that fill a server", Self::SlowCalls),
        ("Unread replies", Self::UnreadReplies),
        ("Junk tokens", Self::JunkTokens),
        ("Replies in tiny chunks", Self::TinyChunks),
    ];

    pub fn clients(self) -> usize {
        match self {
            Self::HostileShapes | Self::CostlyConditions | Self::UniqueItems | Self::TinyChunks => 4,
            Self::LargeWrites => 20,
            Self::UnreadReplies => 64,
            Self::SlowCalls | Self::JunkTokens => 1100,
        }
    }

    /// Changes to the top level of the configuration.
    pub fn settings(self, world: &World, api_url: &str) -> Value {
        if self != Self::JunkTokens {
            return json!({});
        }
        let secret = json!({"file": world.write("client-secret", "hush-hush")});
        let endpoint = json!({"url": format!("{api_url}/introspect"), "client_id": "bench", "client_secret": secret});
        let issuer = json!({"url": world.issuer.url, "jwks_file": "corp.jwks.json", "introspection": endpoint});
        json!({"issuers": {"corp": issuer}})
    }

    pub fn server(self, world: &World, api_url: &str) -> Value {
        let source = merged(specs::source(world, 10, 0), json!({"base_url": api_url}));
        let mut server = world.server(json!({"sources": [source]}));
        match self {
            Self::CostlyConditions => {
                let condition = r"args.body.lines.all(line, line.sku.matches(r'^[\w.]{1,64}-[0-9]+$'))";
                server["allow"] = json!([{"when": condition}]);
            }
            Self::UniqueItems => {
                let update = json!({"tags": {"type": "array", "uniqueItems": true}});
                let action = json!({"target": "$.components.schemas.Item.properties", "update": update});
                let overlay = json!({"overlay": "1.0.0", "info": {"title": "", "version": "1"}, "actions": [action]});
                server["sources"][0]["overlays"] = json!([world.write("overlay.json", overlay.to_string())]);
            }
            _ => {}
        }
        server
    }

    /// What the API answers, unless it is that of [`Noise::TinyChunks`].
    pub fn script(self) -> impl FnMut(&Seen) -> Answer + Send + 'static {
        let small = Answer::json(json!({}));
        let noisy = match self {
            Self::SlowCalls => small.clone().after(FOREVER),
            Self::UnreadReplies => Answer::json(json!({"text": "x".repeat(15 * MIB)})),
            _ => small.clone(),
        };
        move |seen| match &*seen.target {
            "/introspect" => introspect(seen),
            target if target.contains(&format!("/{ORDINARY_ID}?")) => small.clone(),
            _ => noisy.clone(),
        }
    }

    /// A call that the noisy tenant's server must serve.
    pub fn ordinary_call(self, world: &World, gateway: &Gateway) -> Rpc {
        let body = merged(item(KIB), json!({"tags": [[], [[]]]}));
        let call = match self {
            Self::SlowCalls | Self::UnreadReplies | Self::JunkTokens | Self::TinyChunks => {
                gateway.call(NOISY, "getItem", arguments(json!({"id": ORDINARY_ID})))
            }
            _ => gateway.call(NOISY, "createItem", arguments(json!({"id": ORDINARY_ID, "body": body}))),
        };
        call.token(&world.token(NOISY, json!({})))
    }

    /// It has a connection pool of its own, and its body is written once.
    pub fn request(self, world: &World, gateway: &Gateway) -> Rpc {
        let body = self.body();
        let params = match body {
            Some(_) => json!({"name": "createItem", "arguments": arguments(json!({"body": PLACEHOLDER}))}),
            None => json!({"name": "getItem", "arguments": arguments(json!({}))}),
        };
        let request = Rpc::new(&http_client().build().unwrap(), &gateway.url(NOISY), "tools/call", params);
        let text = request.body().to_string().replace(&format!("{PLACEHOLDER:?}"), &body.unwrap_or_default());
        request.token(&world.token(NOISY, json!({}))).raw_body(text)
    }

    /// The JSON text that is written. `None` for a read.
    fn body(self) -> Option<String> {
        let item_with =
            |name, items: Vec<String>| format!(r#"{{"amount":1,"lines":[],"{name}":[{}]}}"#, items.join(","));
        match self {
            Self::LargeWrites => Some(item(LARGE_BODY).to_string()),
            Self::HostileShapes => {
                let nested = format!("{}0{}", "[".repeat(100), "]".repeat(100));
                Some(item_with("extra", vec![nested.clone(); LARGE_BODY / (nested.len() + 1)]))
            }
            Self::CostlyConditions => Some(item(512 * KIB).to_string()),
            Self::UniqueItems => Some(item_with("tags", (0..40_000).map(nested_arrays).collect())),
            Self::SlowCalls | Self::UnreadReplies | Self::JunkTokens | Self::TinyChunks => None,
        }
    }
}

/// Arrays that spell the bits of `number` by their nesting alone, so that there is no value to hash.
fn nested_arrays(number: u16) -> String {
    let bits: Vec<_> = (0..u16::BITS).map(|bit| if number >> bit & 1 == 1 { "[[]]" } else { "[]" }).collect();
    format!("[{}]", bits.join(","))
}

/// The quiet tenant's tokens are answered at once, so that any wait is the gateway's.
fn introspect(seen: &Seen) -> Answer {
    if !seen.field("token").is_some_and(|token| token.starts_with(GOOD_TOKEN)) {
        return Answer::json(json!({"active": false})).after(Duration::from_millis(300));
    }
    let audience = format!("{PUBLIC_URL}/server/{SERVER}");
    Answer::json(json!({"active": true, "sub": "quiet", "scope": "read", "aud": audience, "exp": now() + 3600}))
}
