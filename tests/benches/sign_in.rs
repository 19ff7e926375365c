//! Calls with the gateway's own tokens and keys, and signing in and refreshing on each database.

use std::cell::RefCell;
use std::time::Instant;

use serde_json::json;
use toolgate_tests::sign_in::{OAuthClient, SignInWorld, Tokens};
use toolgate_tests::{Gateway, run};

use crate::engine::{ENGINES, Engine};
use crate::load::{COLUMNS, Figures, IN_FLIGHT, Prepared, drive, for_a_window};
use crate::plan::{Plan, SERVER, answer};
use crate::process::Process;
use crate::report::{Report, Row};
use crate::specs::arguments;

#[derive(Clone, Copy)]
enum Credential {
    ProvidersToken,
    OwnToken,
    ApiKey,
}

pub async fn table(report: &mut Report) {
    report.table("Signing in", COLUMNS);
    report.row("Read with the provider's token", read(Credential::ProvidersToken)).await;
    report.row("Read with the gateway's token", read(Credential::OwnToken)).await;
    report.row("Read with an API key", read(Credential::ApiKey)).await;
    for (name, engine) in ENGINES {
        report.row(&format!("Whole sign-in, {name}"), on(engine, sign_ins)).await;
        report.row(&format!("Refresh, {name}"), on(engine, refreshes)).await;
    }
}

async fn read(credential: Credential) -> Row {
    let world = SignInWorld::new().await;
    let plan = Plan::read(&world);
    answer(&world.api, &plan.reply);
    let server = world.server(json!({"auth": {"issuers": ["corp"], "claims": {}, "api_keys": true}, "sources": plan.servers[SERVER]["sources"]}));
    let gateway = world.gateway(json!({SERVER: server})).await;
    let token = match credential {
        Credential::ProvidersToken => world.token(SERVER, json!({})),
        Credential::OwnToken => world.sign_in(&gateway, "ann", SERVER).await.1.access,
        Credential::ApiKey => {
            let config = gateway.config_file.to_str().unwrap();
            let command = ["keys", "create", "--config", config, "--server", SERVER, "--subject", "bot"];
            run(world.folder(), &command, &[]).await.stdout.trim().to_owned()
        }
    };
    let call = gateway.call(SERVER, "getItem", arguments(json!({}))).token(&token);
    let call = Prepared::rpc(&gateway.url(SERVER), &call, plan.requests[0].expect.clone());
    let send = async |_| {
        world.api.take();
        call.send(&gateway.http).await
    };
    drive(IN_FLIGHT, |index| index < IN_FLIGHT, &send).await;
    Ok(Figures::of(Process(gateway.pid()), drive(IN_FLIGHT, for_a_window(), &send)).await.cells())
}

async fn on(engine: Engine, workload: impl AsyncFn(&SignInWorld, &Gateway) -> Figures) -> Row {
    let (world, _postgres) = engine.world().await?;
    for index in 0..IN_FLIGHT {
        world.provider.set_person(&person(index), json!({}));
    }
    let gateway = world.gateway(json!({SERVER: world.server(json!({}))})).await;
    Ok(workload(&world, &gateway).await.cells())
}

fn person(index: usize) -> String {
    format!("user-{}", index % IN_FLIGHT)
}

/// Each is the consent page, its form, the callback and the code's redemption.
async fn sign_ins(world: &SignInWorld, gateway: &Gateway) -> Figures {
    let client = OAuthClient::register(gateway).await;
    let browsers = RefCell::new(Vec::from_iter((0..IN_FLIGHT).map(|index| world.browser(&person(index), &[gateway]))));
    let sign_in = async |_| {
        let mut browser = browsers.borrow_mut().pop().unwrap();
        browser.cookies.clear();
        let started = Instant::now();
        client.finish(gateway, &mut browser, &client.flow(SERVER, json!({}))).await;
        browsers.borrow_mut().push(browser);
        started.elapsed()
    };
    drive(IN_FLIGHT, |index| index < IN_FLIGHT, &sign_in).await;
    Figures::of(Process(gateway.pid()), drive(IN_FLIGHT, for_a_window(), &sign_in)).await
}

async fn refreshes(world: &SignInWorld, gateway: &Gateway) -> Figures {
    let mut idle = Vec::new();
    for index in 0..IN_FLIGHT {
        idle.push(world.sign_in(gateway, &person(index), SERVER).await);
    }
    let idle = RefCell::new(idle);
    let refresh = async |_| {
        let (client, tokens) = idle.borrow_mut().pop().unwrap();
        let started = Instant::now();
        let tokens = Tokens::of(&client.refresh(gateway, &tokens).await);
        idle.borrow_mut().push((client, tokens));
        started.elapsed()
    };
    drive(IN_FLIGHT, |index| index < IN_FLIGHT, &refresh).await;
    Figures::of(Process(gateway.pid()), drive(IN_FLIGHT, for_a_window(), &refresh)).await
}
