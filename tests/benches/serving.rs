//! Carrying out a [`Plan`] against a gateway.

use std::time::Duration;

use jsonwebtoken::Algorithm;
use serde_json::{Value, json};
use toolgate_tests::{
    Authority, Gateway, Issuer, LEGACY, MockApi, RedisServer, Seen, World, binary, eventually, merged, server_tls,
};

use crate::load::{COLUMNS, Figures, PLAIN_READ, Prepared, drive, for_a_window};
use crate::plan::{Message, Plan, Request, SERVER, Setting, Workload, answer};
use crate::process::Process;
use crate::report::{Report, Row};

pub const PLAIN: &str = "Plain read";
pub const CONFIG_FILE: &str = "toolgate.yaml";

pub async fn table(report: &mut Report, title: &'static str, workloads: &[Workload]) {
    report.table(title, COLUMNS);
    for (name, plan) in workloads {
        report.row(name, run(name, *plan)).await;
    }
}

pub fn config(world: &World, servers: Value, changes: Value) -> String {
    format!("{:#}", world.config(servers, merged(json!({"listen": "127.0.0.1:0"}), changes)))
}

/// Serves [`CONFIG_FILE`], and returns when every server is loaded.
pub async fn start(world: &World, authority: Option<&Authority>) -> Gateway {
    let mut gateway = Gateway::launch(world.folder(), &["serve", "--config", CONFIG_FILE], &[]).await;
    if let Some(authority) = authority {
        gateway.base = gateway.base.replace("http:", "https:");
        gateway.http = authority.client().http1_only().build().unwrap();
    }
    eventually("the gateway is ready", async || gateway.get("/readyz").await.status == 200).await;
    gateway
}

/// `session` is what a client of an older revision has: its session's id, or an empty one.
pub fn prepare(world: &World, gateway: &Gateway, request: Request, session: Option<&str>) -> Prepared {
    let Request { server, claims, message, expect } = request;
    match message {
        Message::Admin { path, body } => {
            Prepared::plain(&format!("{}{path}", gateway.admin.as_ref().unwrap()), body.as_ref(), expect)
        }
        Message::Rpc { method, params } => {
            let rpc = gateway.rpc(&server, method, params).token(&world.token(&server, claims));
            let rpc = match session {
                None => rpc,
                Some("") => rpc.revision(LEGACY),
                Some(id) => rpc.revision(LEGACY).header("mcp-session-id", id),
            };
            Prepared::rpc(&gateway.url(&server), &rpc, expect)
        }
    }
}

async fn run(name: &str, plan: fn(&World) -> Plan) -> Row {
    let mut world = World::new().await;
    let plan = plan(&world);
    let (mut plan, around) = arrange(&mut world, plan).await?;
    answer(&world.api, &plan.reply);
    world.write(CONFIG_FILE, config(&world, plan.servers.take(), plan.changes.take()));
    let gateway = start(&world, around.authority.as_ref()).await;
    let session = match plan.setting {
        Setting::Legacy | Setting::Session => Some(initialize(&world, &gateway).await),
        _ => None,
    };
    assert_eq!(plan.setting == Setting::Session, session.as_ref().is_some_and(|id| !id.is_empty()));
    let requests: Vec<_> =
        plan.requests.into_iter().map(|it| prepare(&world, &gateway, it, session.as_deref())).collect();

    requests[0].send(&gateway.http).await;
    let has_it = |seen: &Seen| format!("{seen:?}").contains(plan.api_gets);
    assert!(plan.api_gets.is_empty() || world.api.take().iter().any(has_it), "the API got no {}", plan.api_gets);
    let send = async |index: usize| -> Duration {
        // The mock would otherwise keep every request.
        world.api.take();
        requests[(index + 1) % requests.len()].send(&gateway.http).await
    };
    let process = Process(gateway.pid());
    let figures = if plan.is_cold {
        Figures::of(process, drive(plan.in_flight, |index| index + 1 < requests.len(), &send)).await
    } else {
        drive(plan.in_flight, |index| index < requests.len().max(4 * plan.in_flight), &send).await;
        Figures::of(process, drive(plan.in_flight, for_a_window(), &send)).await
    };
    // Without Redis the calls would have been counted in memory, and looked as right.
    assert!(!gateway.log().contains("Redis is unavailable"), "{}", gateway.log());
    if name == PLAIN {
        PLAIN_READ.get_or_init(|| figures.cpu_each);
    }
    Ok(figures.cells())
}

/// Returns the session's id, which is empty where the server has no sessions.
async fn initialize(world: &World, gateway: &Gateway) -> String {
    let params =
        json!({"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
    let reply = gateway.rpc(SERVER, "initialize", params).revision(LEGACY).token(&world.token(SERVER, json!({}))).await;
    reply.header("mcp-session-id").to_owned()
}

/// What must last as long as the gateway.
#[derive(Default)]
struct Around {
    authority: Option<Authority>,
    redis: Option<RedisServer>,
    upstream: Option<Gateway>,
}

async fn arrange(world: &mut World, plan: Plan) -> Result<(Plan, Around), &'static str> {
    let mut around = Around::default();
    let upstream = json!({"up": {"auth": "anonymous", "sources": plan.servers[SERVER]["sources"]}});
    let plan = match plan.setting {
        Setting::Plain | Setting::Legacy => plan,
        Setting::Session => plan.server(json!({"sessions": {}})),
        Setting::RsaTokens => {
            world.issuer = Issuer::new(&world.issuer.url, Algorithm::RS256);
            world.write("corp.jwks.json", world.issuer.jwks().to_string());
            plan
        }
        Setting::Tls => {
            let authority = around.authority.insert(Authority::new());
            let (certificate, key) = authority.issue();
            world.api = MockApi::with_tls(server_tls(&authority.issue(), None)).await;
            for (name, pem) in [("ca.pem", authority.pem()), ("cert.pem", certificate), ("key.pem", key)] {
                world.write(name, pem);
            }
            let base_url = world.api.url.replace("localhost", "127.0.0.1");
            plan.source(json!({"base_url": base_url, "tls": {"ca_file": "ca.pem"}}))
                .config(json!({"tls": {"cert_file": "cert.pem", "key_file": "key.pem"}}))
        }
        Setting::Redis => {
            std::process::Command::new("redis-server").arg("--version").output().or(Err("needs redis-server"))?;
            let redis = around.redis.insert(RedisServer::running(world.folder()).await);
            plan.config(json!({"store": world.store(&redis.url())}))
        }
        // The upstream MCP server is a second gateway, whose CPU time is not counted.
        Setting::RelayOverHttp => {
            let url = around.upstream.insert(world.gateway(upstream).await).url("up");
            plan.server(json!({"sources": [{"mcp": url}]}))
        }
        Setting::RelayOverStdio => {
            let file = world.write("upstream.yaml", config(world, upstream, json!({"audit": "none"})));
            plan.server(json!({"sources": [{"command": [binary(), "stdio", "--config", file]}]}))
        }
    };
    Ok((plan, around))
}
