//! Restoring a sample, and using all that is in it.

use std::path::Path;

use serde_json::{Value, json};
use toolgate_core::caller::now;
use toolgate_tests::sign_in::{OAuthClient, Tokens};
use toolgate_tests::{PUBLIC_URL, assert_has, get_order, order};

use super::engine::Engine;
use super::scene::{PASTED_TOKEN, Scene, TENANTS_SECRET, link_in};
use super::services::Phase;

pub async fn check(sample: &Path, engine: Engine) {
    let read = |extension| std::fs::read_to_string(engine.file_in(sample, extension)).unwrap();
    let held: Value = serde_json::from_str(&read("json")).unwrap();
    let text = |name: &str| held[name].as_str().unwrap();
    engine.run(&read("sql")).await;
    move_to_the_present(&engine, held["written_at"].as_i64().unwrap()).await;
    let scene = Scene::start(&engine, Phase::Reading).await;
    let gateway = &scene.gateway;

    let usage = &scene.manage("GET usage?server=acme", Value::Null).await["usage"][0];
    assert_eq!((&usage["key"], &usage["calls"]), (&json!("getOrder"), &json!(1)));
    get_order(gateway, "plain").token(text("key")).await.success();
    assert_eq!(scene.call("mallory", "acme", "getOrder", order()).await.status, 403);
    assert_eq!(token_sent_for(&scene, "acme").await, TENANTS_SECRET);

    let refresh = json!({"grant_type": "refresh_token", "refresh_token": text("refresh_token")});
    let tokens = Tokens::of(&OAuthClient::with_id(text("client_id")).post(gateway, "/token", refresh).await);
    get_order(gateway, "plain").token(&tokens.access).await.success();
    let mut browser = scene.anns_browser();
    browser.cookies = serde_json::from_value(held["cookies"].clone()).unwrap();
    assert_has(browser.open(&format!("{PUBLIC_URL}/")).await.text(), "Connected ");

    assert_eq!(token_sent_for(&scene, "pasted").await, PASTED_TOKEN);
    assert_eq!(scene.call("ann", "discovered", "find", json!({})).await.success(), "found");

    scene.refund(1).await.success();
    assert_eq!(link_in(&scene.refund(2).await), text("pending_approval"));
    scene.approve(text("pending_approval")).await;
    scene.refund(2).await.success();

    assert_eq!(scene.task(text("task")).await["result"]["structuredContent"], json!({"refunded": 900}));
    scene.call("ann", "fetched", "kept", json!({})).await.success();
}

/// Gives each row as long to last as it had when the sample was written.
async fn move_to_the_present(engine: &Engine, written_at: i64) {
    let age = now().cast_signed() - written_at;
    for table in ["api_keys", "sign_ins", "approvals", "tasks", "specs"] {
        engine.run(&format!("UPDATE {table} SET expires_at = expires_at + {age}")).await;
    }
    engine.run(&format!("UPDATE approvals SET created_at = created_at + {age}")).await;
    engine.run(&format!("UPDATE usage SET hour = hour + {}", age.div_euclid(3600) * 3600)).await;
}

/// The bearer token with which a call of Ann's reaches the API.
async fn token_sent_for(scene: &Scene, server: &str) -> String {
    scene.services.mock.take();
    scene.call("ann", server, "getOrder", order()).await.success();
    let call = scene.services.mock.take().into_iter().find(|seen| seen.target.starts_with("/api/")).unwrap();
    call.header("authorization").unwrap().trim_start_matches("Bearer ").to_owned()
}
