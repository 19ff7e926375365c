//! A workload as data: a configuration, what its API answers, and the requests to send.

use std::rc::Rc;

use serde_json::{Value, json};
use toolgate_tests::{Answer, MockApi, World, merged};

use crate::load::{Expect, IN_FLIGHT};
use crate::specs::{arguments, item};
use crate::tenants::Tenants;
use crate::{specs, tenants};

pub const KIB: usize = 1024;
pub const MIB: usize = 1024 * KIB;
/// The id of a plan's first server, which is often its only one.
pub const SERVER: &str = "t0";

pub type Workload = (&'static str, fn(&World) -> Plan);

/// What must be arranged around the gateway.
#[derive(Clone, Copy, PartialEq)]
pub enum Setting {
    Plain,
    Legacy,
    Session,
    Tls,
    Redis,
    RsaTokens,
    RelayOverHttp,
    RelayOverStdio,
}

#[derive(Clone)]
pub enum Message {
    Rpc { method: &'static str, params: Value },
    Admin { path: &'static str, body: Option<Value> },
}

#[derive(Clone)]
pub struct Request {
    pub server: String,
    pub claims: Value,
    pub message: Message,
    pub expect: Expect,
}

impl Request {
    pub fn new(message: Message, expect: Expect) -> Self {
        Self { server: SERVER.into(), claims: json!({"tenant": "acme", "scope": "read"}), message, expect }
    }

    pub fn call(tool: &str, arguments: Value, expect: Expect) -> Self {
        Self::new(Message::Rpc { method: "tools/call", params: json!({"name": tool, "arguments": arguments}) }, expect)
    }

    /// A call that the API answers with its usual 1 KiB.
    pub fn usual_call(tool: &str, more_arguments: Value) -> Self {
        Self::call(tool, arguments(more_arguments), Expect::Content(Rc::new(item(KIB))))
    }

    pub fn list(tools: usize) -> Self {
        Self::new(Message::Rpc { method: "tools/list", params: json!({}) }, Expect::Length("/result/tools", tools))
    }
}

pub struct Plan {
    pub servers: Value,
    /// Laid over the top level of the configuration.
    pub changes: Value,
    pub setting: Setting,
    pub reply: Value,
    /// Text that the API must get with the first call, in the target, a header or the body.
    pub api_gets: &'static str,
    pub requests: Vec<Request>,
    /// Each request is sent once, and only the first is a warm-up.
    pub is_cold: bool,
    pub in_flight: usize,
}

impl Plan {
    /// The plain read, which every other plan is a change of.
    pub fn read(world: &World) -> Self {
        Self::read_among(world, 10)
    }

    pub fn read_among(world: &World, tools: usize) -> Self {
        Self {
            servers: json!({SERVER: tenants::server(world, specs::source(world, tools, 0))}),
            changes: json!({}),
            setting: Setting::Plain,
            reply: item(KIB),
            api_gets: "",
            requests: vec![Request::usual_call("getItem", json!({}))],
            is_cold: false,
            in_flight: IN_FLIGHT,
        }
    }

    /// A read of each tenant in turn.
    pub fn read_across(world: &World, tenants: Tenants, count: usize) -> Self {
        let requests = (0..count).map(|index| tenants.read(index)).collect();
        Self { servers: tenants.servers(world, count), requests, ..Self::read(world) }
    }

    pub fn server(mut self, changes: Value) -> Self {
        self.servers[SERVER] = merged(self.servers[SERVER].take(), changes);
        self
    }

    pub fn source(mut self, changes: Value) -> Self {
        let source = &mut self.servers[SERVER]["sources"][0];
        *source = merged(source.take(), changes);
        self
    }

    pub fn config(self, changes: Value) -> Self {
        Self { changes: merged(self.changes, changes), ..self }
    }

    pub fn with_admin(self) -> Self {
        self.config(json!({"admin_listen": "127.0.0.1:0"}))
    }

    pub fn setting(self, setting: Setting) -> Self {
        Self { setting, ..self }
    }

    pub fn api_gets(self, api_gets: &'static str) -> Self {
        Self { api_gets, ..self }
    }

    pub fn one_at_a_time(self) -> Self {
        Self { in_flight: 1, ..self }
    }

    pub fn sending(self, requests: impl IntoIterator<Item = Request>) -> Self {
        Self { requests: requests.into_iter().collect(), ..self }
    }

    /// The API answers with `reply`, of which the caller gets `shown`.
    pub fn answered(mut self, reply: Value, shown: Value) -> Self {
        self.requests[0].expect = Expect::Content(Rc::new(shown));
        Self { reply, ..self }
    }

    /// The first request, from 2,000 callers who have not been seen before.
    pub fn with_fresh_tokens(self) -> Self {
        let first = &self.requests[0];
        let claims = |index| merged(first.claims.clone(), json!({"sub": format!("user-{index}")}));
        let requests = (0..2000).map(|index| Request { claims: claims(index), ..first.clone() }).collect();
        Self { requests, is_cold: true, ..self }
    }
}

/// Makes `api` the REST API, the token endpoint and the trace collector.
pub fn answer(api: &MockApi, reply: &Value) {
    let reply = Answer::json(reply.clone());
    let token = Answer::json(json!({"access_token": "fetched-token", "token_type": "Bearer", "expires_in": 3600}));
    api.answer_with(move |seen| match &*seen.target {
        "/token" => token.clone(),
        "/v1/traces" => Answer::empty(200),
        _ => reply.clone(),
    });
}
