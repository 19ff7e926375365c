//! Running a [`Plan`] against a gateway.

use std::time::Duration;

use jsonwebtoken::Algorithm;
use serde_json::{Value, json};
use toolgate_tests::{
    Authority, Gateway, Issuer, LEGACY, MockApi, RedisServer, Rpc, World, binary, eventually, merged, server_tls,
};

use crate::load::{COLUMNS, Figures, PLAIN_READ, Prepared, drive, for_a_window};
use crate::plan::{Caches, Message, Plan, Request, SERVER, Setting, Workload, answer};
use crate::process::Process;
use crate::report::{Report, Row, Skipped, require_program};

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

/// Replaces the world's issuer with one that signs with RS256.
pub fn use_rsa_tokens(world: &mut World) {
    world.issuer = Issuer::new(&world.issuer.url, Algorithm::RS256);
    world.write("corp.jwks.json", world.issuer.jwks().to_string());
}

/// How a client speaks to the gateway.
pub enum Client {
    Modern,
    Legacy,
    LegacySession { id: String },
}

/// An MCP request with its caller's token.
pub fn rpc(world: &World, gateway: &Gateway, request: &Request) -> Rpc {
    let Message::Rpc { method, params } = &request.message else {
        panic!("not an MCP request");
    };
    let token = world.token(&request.server, request.claims.clone());
    gateway.rpc(&request.server, method, params.clone()).token(&token)
}

pub fn prepare(world: &World, gateway: &Gateway, request: Request, client: &Client) -> Prepared {
    if let Message::Admin { path, body } = &request.message {
        let url = format!("{}{path}", gateway.admin.as_ref().unwrap());
        return Prepared::plain(&url, body.as_ref(), request.expect);
    }
    let rpc = rpc(world, gateway, &request);
    let rpc = match client {
        Client::Modern => rpc,
        Client::Legacy => rpc.revision(LEGACY),
        Client::LegacySession { id } => rpc.revision(LEGACY).header("mcp-session-id", id),
    };
    Prepared::rpc(&gateway.url(&request.server), &rpc, request.expect)
}

async fn run(name: &str, plan: fn(&World) -> Plan) -> Row {
    let mut world = World::new().await;
    let mut fixtures = Fixtures::default();
    let plan = plan(&world);
    let mut plan = set_up(&mut world, &mut fixtures, plan).await?;
    answer(&world.api, &plan.reply);
    world.write(CONFIG_FILE, config(&world, plan.servers.take(), plan.changes.take()));
    let gateway = start(&world, fixtures.authority.as_ref()).await;
    let client = connect_client(&world, &gateway, plan.setting).await;
    let requests: Vec<_> =
        plan.requests.into_iter().map(|request| prepare(&world, &gateway, request, &client)).collect();

    requests[0].send(&gateway.http).await;
    if !plan.api_gets.is_empty() {
        let was_sent = world.api.take().iter().any(|seen| format!("{seen:?}").contains(plan.api_gets));
        assert!(was_sent, "the API got no {}", plan.api_gets);
    }
    let send = async |index: usize| -> Duration {
        // The mock would otherwise keep every request.
        world.api.take();
        requests[(index + 1) % requests.len()].send(&gateway.http).await
    };
    let process = Process(gateway.pid());
    let figures = match plan.caches {
        Caches::Cold => Figures::of(process, drive(plan.in_flight, |index| index + 1 < requests.len(), &send)).await,
        Caches::Warm => {
            let warm_up_requests = requests.len().max(4 * plan.in_flight);
            drive(plan.in_flight, |index| index < warm_up_requests, &send).await;
            Figures::of(process, drive(plan.in_flight, for_a_window(), &send)).await
        }
    };
    // If Redis had failed, the gateway would have counted in memory, and the replies would not show that.
    assert!(!gateway.log().contains("Redis is unavailable"), "{}", gateway.log());
    if name == PLAIN {
        PLAIN_READ.get_or_init(|| figures.cpu_each);
    }
    Ok(figures.cells())
}

/// Makes the handshake, if the setting's client needs one.
async fn connect_client(world: &World, gateway: &Gateway, setting: Setting) -> Client {
    if !matches!(setting, Setting::Legacy | Setting::Session) {
        return Client::Modern;
    }
    let params =
        json!({"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
    let reply = gateway.rpc(SERVER, "initialize", params).revision(LEGACY).token(&world.token(SERVER, json!({}))).await;
    let id = reply.header("mcp-session-id").to_owned();
    assert_eq!(setting == Setting::Session, !id.is_empty());
    if id.is_empty() { Client::Legacy } else { Client::LegacySession { id } }
}

/// What must stay alive for as long as the gateway runs.
#[derive(Default)]
struct Fixtures {
    authority: Option<Authority>,
    redis: Option<RedisServer>,
    upstream: Option<Gateway>,
}

/// Provides what the plan's setting needs, and returns the plan with the configuration for that.
async fn set_up(world: &mut World, fixtures: &mut Fixtures, plan: Plan) -> Result<Plan, Skipped> {
    let upstream = json!({"up": {"auth": "anonymous", "sources": plan.servers[SERVER]["sources"]}});
    let plan = match plan.setting {
        Setting::Plain | Setting::Legacy => plan,
        Setting::Session => plan.server(json!({"sessions": {}})),
        Setting::RsaTokens => {
            use_rsa_tokens(world);
            plan
        }
        Setting::Tls => {
            let authority = fixtures.authority.insert(Authority::new());
            let (certificate, key) = authority.issue();
            world.api = MockApi::with_tls(server_tls(&authority.issue(), None)).await;
            world.write("ca.pem", authority.pem());
            world.write("cert.pem", certificate);
            world.write("key.pem", key);
            let base_url = world.api.url.replace("localhost", "127.0.0.1");
            plan.source(json!({"base_url": base_url, "tls": {"ca_file": "ca.pem"}}))
                .config(json!({"tls": {"cert_file": "cert.pem", "key_file": "key.pem"}}))
        }
        Setting::Redis => {
            require_program("redis-server")?;
            let redis = fixtures.redis.insert(RedisServer::running(world.folder()).await);
            plan.config(json!({"store": world.store(&redis.url())}))
        }
        // The upstream MCP server is a second gateway, whose CPU time is not counted.
        Setting::RelayOverHttp => {
            let url = fixtures.upstream.insert(world.gateway(upstream).await).url("up");
            plan.server(json!({"sources": [{"mcp": url}]}))
        }
        Setting::RelayOverStdio => {
            let file = world.write("upstream.yaml", config(world, upstream, json!({"audit": "none"})));
            plan.server(json!({"sources": [{"command": [binary(), "stdio", "--config", file]}]}))
        }
    };
    Ok(plan)
}
