//! Calls to one small server, each with one feature added to the plain read.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use toolgate_tests::{World, merged};

use crate::load::Expect;
use crate::plan::{KIB, MIB, Plan, Request, Setting, Workload};
use crate::serving::PLAIN;
use crate::specs::{arguments, item};

pub const CALLS: &[Workload] = &[
    (PLAIN, Plan::read),
    ("Read by a GraphQL query", graphql),
    ("Read, 2025-11-25", |world| Plan::read(world).setting(Setting::Legacy)),
    ("Read, 2025-11-25 in a session", |world| Plan::read(world).setting(Setting::Session)),
    ("Read, TLS on both sides", |world| Plan::read(world).setting(Setting::Tls)),
    ("Read, metrics and console on", |world| Plan::read(world).with_admin()),
    ("Read, metrics on and every call traced", |world| {
        Plan::read(world).with_admin().config(json!({"tracing": {"otlp_url": world.api.url}})).api_gets("traceparent")
    }),
    ("Read, rate limit in memory", rate_limited),
    ("Read, rate limit in Redis", |world| rate_limited(world).setting(Setting::Redis)),
    ("Read relayed to an MCP server over HTTP", |world| Plan::read(world).setting(Setting::RelayOverHttp)),
    ("Read relayed to an MCP child process", |world| Plan::read(world).setting(Setting::RelayOverStdio)),
    ("Read, with a number sent as text", |world| {
        Plan::read(world).sending([Request::default_call("getItem", json!({"id": "7"}))]).api_gets("/items/7")
    }),
    ("Read, one at a time", |world| Plan::read(world).one_at_a_time()),
];

pub const BODIES: &[Workload] = &[
    ("Reply of 256 KiB", |world| large_read(world, 256 * KIB)),
    ("Reply of 8 MiB", |world| large_read(world, 8 * MIB)),
    ("Reply of 1 KiB, projected", |world| projected(world, KIB)),
    ("Reply of 256 KiB, projected", |world| projected(world, 256 * KIB)),
    ("Reply of 256 KiB, cut to 16 KiB", |world| {
        let read = Request::call("getItem", arguments(json!({})), Expect::Text("was cut".into()));
        large_read(world, 256 * KIB).source(json!({"max_result_size": "16KiB"})).sending([read])
    }),
    ("Reply of 256 KiB, under a field and five patterns", |world| {
        let rules = json!([{"fields": ["ssn"]}, {"patterns": ["email", "card", "iban", "us_ssn", "secret"]}]);
        let [sent, shown] = ["078-05-1120", "[redacted]"].map(|ssn| merged(item(256 * KIB), json!({"ssn": ssn})));
        Plan::read(world).server(json!({"redact": rules})).answered(sent, shown)
    }),
    ("Write of 1 KiB", |world| write(world, KIB)),
    ("Write of 256 KiB", |world| write(world, 256 * KIB)),
    ("Write of 256 KiB, with a number sent as text", |world| {
        let body = merged(item(256 * KIB), json!({"amount": "125"}));
        Plan::read(world).sending([Request::default_call("createItem", json!({"body": body}))]).api_gets(":125")
    }),
    ("Write of 8 MiB", |world| write(world, 8 * MIB - KIB)),
    ("Multipart upload, 1 KiB as base64", |world| upload(world, KIB)),
    ("Multipart upload, 8 MiB as base64", |world| upload(world, 8 * MIB - KIB)),
];

pub const RULES: &[Workload] = &[
    ("Read, a fresh ES256 token each", |world| Plan::read(world).with_fresh_tokens()),
    ("Read, a fresh RS256 token each", |world| Plan::read(world).with_fresh_tokens().setting(Setting::RsaTokens)),
    ("Read, `bind`", |world| {
        let read = Request::default_call("getItem", json!({"tenant": null}));
        let bound = json!({"bind": {"tenant": {"claim": "tenant"}}, "unbound": {"names": ["*"]}});
        Plan::read(world).source(bound).sending([read]).api_gets("/acme/")
    }),
    ("Read, `when`", |world| when(Plan::read(world), "args.id < 100 && args.tenant == claims.tenant")),
    ("Write of 256 KiB, `when` on one field", |world| {
        when(write(world, 256 * KIB), "!has(args.body) || args.body.amount <= 500")
    }),
    ("Write of 1 KiB, `when` on every line", |world| when(write(world, KIB), EVERY_LINE)),
    ("Write of 256 KiB, `when` on every line", |world| when(write(world, 256 * KIB), EVERY_LINE)),
    ("Write of 256 KiB, `bind` in every line", |world| {
        let bound = json!({"bind": {"body.lines.owner": {"claim": "sub"}}, "unbound": {"names": ["*"]}});
        write(world, 256 * KIB).source(bound).api_gets("user-1")
    }),
];

pub const CREDENTIALS: &[Workload] = &[
    ("`bearer`", |world| credential(world, json!({"bearer": secret(world)}), "Bearer a-fixed-secret")),
    ("`basic`", |world| credential(world, json!({"basic": {"username": "u", "password": secret(world)}}), "Basic ")),
    ("`api_key`", |world| credential(world, json!({"api_key": {"name": "X-Key", "value": secret(world)}}), "x-key")),
    ("`client_credentials`, cached", |world| fetched_token(world, "client_credentials")),
    ("`on_behalf_of`, cached", |world| fetched_token(world, "on_behalf_of")),
    ("`token_exchange`, cached", |world| fetched_token(world, "token_exchange")),
    ("`token_exchange`, a fresh token each", |world| fetched_token(world, "token_exchange").with_fresh_tokens()),
    ("`aws_sigv4`", aws_sigv4),
    ("`signed_identity`, cached", signed_identity),
    ("`signed_identity`, a fresh token each", |world| signed_identity(world).with_fresh_tokens()),
];

const EVERY_LINE: &str = "args.body.lines.all(line, line.sku.startsWith('EU-'))";

fn graphql(world: &World) -> Plan {
    let schema = "scalar Item enum View { full } type Query { item(tenant: String!, id: Int!, view: View): Item }";
    let operations =
        "query getItem($tenant: String!, $id: Int!, $view: View) { item(tenant: $tenant, id: $id, view: $view) }";
    let source = json!({"graphql": world.api.url, "operations": {"inline": operations}, "schema": {"inline": schema}});
    let data = json!({"item": item(KIB)});
    Plan::read(world)
        .server(json!({"sources": [source]}))
        .answered(json!({"data": data}), data)
        .api_gets("query getItem")
}

fn rate_limited(world: &World) -> Plan {
    Plan::read(world).server(json!({"rate_limits": [{"per": "caller", "requests": 1_000_000_000, "window": "1m"}]}))
}

/// Sends the largest bodies one at a time, so that the memory column shows the cost of a single one.
fn serial_if_large(plan: Plan, bytes: usize) -> Plan {
    if bytes > MIB { plan.one_at_a_time() } else { plan }
}

fn large_read(world: &World, bytes: usize) -> Plan {
    serial_if_large(Plan::read(world).answered(item(bytes), item(bytes)), bytes)
}

fn projected(world: &World, bytes: usize) -> Plan {
    let reply = item(bytes);
    let lines: Value = reply["lines"].as_array().unwrap().iter().map(|line| json!({"sku": line["sku"]})).collect();
    let overrides = json!({"getItem": {"keep_fields": ["lines.sku"]}});
    Plan::read(world).source(json!({"overrides": overrides})).answered(reply, json!({"lines": lines}))
}

fn write(world: &World, bytes: usize) -> Plan {
    let write = Request::default_call("createItem", json!({"body": item(bytes)}));
    serial_if_large(Plan::read(world).sending([write]).api_gets("EU-1234567"), bytes)
}

fn upload(world: &World, bytes: usize) -> Plan {
    let file = BASE64_STANDARD.encode("content.".repeat(bytes * 3 / 4 / 8));
    let upload = Request::default_call("uploadFile", json!({"body": {"title": "A file", "file": file}}));
    serial_if_large(Plan::read(world).sending([upload]).api_gets("content.content."), bytes)
}

fn when(plan: Plan, condition: &str) -> Plan {
    plan.server(json!({"allow": [{"scopes": ["read"], "when": condition}]}))
}

fn secret(world: &World) -> Value {
    json!({"file": world.write("secret", "a-fixed-secret")})
}

fn credential(world: &World, credential: Value, api_gets: &'static str) -> Plan {
    Plan::read(world).source(json!({"credential": credential})).api_gets(api_gets)
}

fn fetched_token(world: &World, grant: &str) -> Plan {
    let token_url = format!("{}/token", world.api.url);
    let request = json!({"token_url": token_url, "client_id": "c", "client_secret": secret(world), "scopes": ["api"]});
    credential(world, json!({grant: request}), "Bearer fetched-token")
}

fn aws_sigv4(world: &World) -> Plan {
    let key = secret(world);
    let settings =
        json!({"region": "eu-west-1", "service": "execute-api", "access_key_id": key, "secret_access_key": key});
    credential(world, json!({"aws_sigv4": settings}), "AWS4-HMAC-SHA256")
}

fn signed_identity(world: &World) -> Plan {
    let key = world.write("signing.pem", &world.issuer.pem);
    credential(world, json!({"signed_identity": {}}), "Bearer ey").config(json!({"signing_keys": [{"file": key}]}))
}
