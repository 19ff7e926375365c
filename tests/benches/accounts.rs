//! Calls with each person's own account, among 100,000 stored connections, beside calls with a cached exchange.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::process::Command;
use toolgate_tests::sign_in::{Browser, Provider, SignInWorld};
use toolgate_tests::{Gateway, PUBLIC_URL, PostgresServer, assert_has, merged};

use crate::engine::{ENGINES, Engine};
use crate::load::{COLUMNS, Figures, IN_FLIGHT, drive, for_a_window};
use crate::plan::{Plan, Request, answer};
use crate::process::Process;
use crate::report::{Report, Row, require_program};
use crate::serving::{Client, prepare, rpc};

/// They call in turn.
const PEOPLE: usize = 1000;
const STORED: usize = 100_000;

#[derive(Clone, Copy)]
enum Call {
    /// The person's first on this process, which also verifies their own token.
    First,
    Later,
}

pub async fn table(report: &mut Report) {
    report.table("Own accounts", COLUMNS);
    report.row("`token_exchange`, cached", exchange()).await;
    for (name, engine) in ENGINES {
        report.row(&format!("Connection in hand, {name}"), connection(engine, Call::Later)).await;
        report.row(&format!("First call, {name}"), connection(engine, Call::First)).await;
    }
}

async fn exchange() -> Row {
    let world = SignInWorld::new().await;
    let credential = json!({"token_exchange": client(&world.api.url)});
    let gateway = world.gateway(servers(&world, credential)).await;
    Ok(measure(&world, &gateway, Call::Later).await.cells())
}

async fn connection(engine: Engine, call: Call) -> Row {
    let (world, postgres) = engine.world().await?;
    if postgres.is_none() {
        require_program("sqlite3")?;
    }
    let third_party = Provider::start().await;
    let url = &third_party.api.url;
    let oauth = merged(client(url), json!({"authorize_url": format!("{url}/authorize")}));
    let servers = servers(&world, json!({"user_oauth": oauth}));
    connect_everyone(&world, &third_party, &world.gateway(servers.clone()).await).await;
    fill_table(&world, postgres.as_ref()).await;
    Ok(measure(&world, &world.gateway(servers).await, call).await.cells())
}

fn client(url: &str) -> Value {
    let secret = json!({"file": "client.secret"});
    json!({"token_url": format!("{url}/token"), "client_id": "c", "client_secret": secret, "scopes": ["api"]})
}

/// The server of the plain read, with this credential.
fn servers(world: &SignInWorld, credential: Value) -> Value {
    let plan = Plan::read(world).server(json!({"auth": {"issuers": ["corp"], "claims": {}}}));
    answer(&world.api, &plan.reply);
    plan.source(json!({"credential": credential})).servers
}

fn read(person: usize) -> Request {
    Request::default_call("getItem", json!({})).for_caller(person)
}

async fn connect_everyone(world: &SignInWorld, third_party: &Provider, gateway: &Gateway) {
    let connect = async |person| {
        let request = read(person);
        let name = request.claims["sub"].as_str().unwrap();
        world.provider.set_person(name, json!({}));
        third_party.set_person(name, json!({}));
        let text = rpc(world, gateway, &request).await.failure();
        let link = text.split_whitespace().find(|word| word.starts_with(PUBLIC_URL)).unwrap();
        let mut browser = Browser::new(name, &[gateway], &[&world.provider.api.url, &third_party.api.url]);
        assert_has(browser.agree(link).await.text(), "Your account is connected");
        Duration::ZERO
    };
    drive(IN_FLIGHT, |person| person < PEOPLE, connect).await;
}

/// Connecting [`STORED`] people would take minutes, so the other rows are copies for people who never call.
async fn fill_table(world: &SignInWorld, postgres: Option<&PostgresServer>) {
    let copies = STORED / PEOPLE - 1;
    let statements = format!(
        "WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {copies})
         INSERT INTO connections (id, subject, server, owner, source, issuer, sealed, key_id, version)
         SELECT id || n, subject || '-' || n, server, owner, source, issuer, sealed, key_id, version
         FROM connections, copies;
         SELECT count(*) FROM connections"
    );
    let printed = match postgres {
        Some(postgres) => postgres.query(&statements).await,
        None => {
            let output = Command::new("sqlite3").arg(world.folder().join("toolgate.db")).arg(statements).output().await;
            String::from_utf8(output.unwrap().stdout).unwrap()
        }
    };
    assert_eq!(printed.lines().last(), Some(&*STORED.to_string()));
}

async fn measure(world: &SignInWorld, gateway: &Gateway, call: Call) -> Figures {
    let reads = Vec::from_iter((0..PEOPLE).map(|person| prepare(world, gateway, read(person), &Client::Modern)));
    let send = async |index: usize| {
        // The mock would otherwise keep every request.
        world.api.take();
        reads[index % PEOPLE].send(&gateway.http).await
    };
    let process = Process(gateway.pid());
    let each_once = drive(IN_FLIGHT, |person| person < PEOPLE, &send);
    match call {
        Call::First => Figures::of(process, each_once).await,
        Call::Later => {
            each_once.await;
            Figures::of(process, drive(IN_FLIGHT, for_a_window(), &send)).await
        }
    }
}
