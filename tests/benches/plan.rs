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

/// The name of a row, and the function that makes its plan.
pub type Workload = (&'static str, fn(&World) -> Plan);

/// What a workload needs besides its configuration: a kind of client, certificates, or another process.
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

/// Whether the gateway has seen a request before it is measured.
#[derive(Clone, Copy)]
pub enum Caches {
    /// Each request is sent once as a warm-up, and then repeatedly for one window.
    Warm,
    /// Each request is sent only once, and only the first is a warm-up.
    Cold,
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

    /// A call that the API answers with the default reply of 1 KiB.
    pub fn default_call(tool: &str, more_arguments: Value) -> Self {
        Self::call(tool, arguments(more_arguments), Expect::Content(Rc::new(item(KIB))))
    }

    pub fn list(tools: usize) -> Self {
        Self::new(Message::Rpc { method: "tools/list", params: json!({}) }, Expect::Length("/result/tools", tools))
    }

    /// The same request from the caller with this number, who has a token of their own.
    pub fn for_caller(&self, caller: usize) -> Self {
        let claims = merged(self.claims.clone(), json!({"sub": format!("user-{caller}")}));
        Self { claims, ..self.clone() }
    }
}

pub struct Plan {
    pub servers: Value,
    /// Merged into the top level of the configuration.
    pub changes: Value,
    pub setting: Setting,
    pub reply: Value,
    /// Text that the API must get with the first call, in the target, a header or the body.
    pub api_gets: &'static str,
    pub requests: Vec<Request>,
    pub caches: Caches,
    pub in_flight: usize,
}

impl Plan {
    /// The plain read, from which every other plan is derived.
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
            requests: vec![Request::default_call("getItem", json!({}))],
            caches: Caches::Warm,
            in_flight: IN_FLIGHT,
        }
    }

    /// A read of each tenant in turn.
    pub fn read_across(world: &World, tenants: Tenants, count: usize) -> Self {
        let requests = (0..count).map(|index| tenants.read(index)).collect();
        Self { servers: tenants.servers(world, count), changes: tenants.settings(world), requests, ..Self::read(world) }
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
        let requests = (0..2000).map(|caller| self.requests[0].for_caller(caller)).collect();
        Self { requests, caches: Caches::Cold, ..self }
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
