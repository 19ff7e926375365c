//! The database's file, the keys that seal what is in it, and whose its rows are.

use serde_json::{Value, json};
use toolgate_tests::sign_in::{SignInWorld, Tokens};
use toolgate_tests::{get_order, run};

#[cfg(unix)]
#[tokio::test]
async fn the_files_are_private_and_adding_or_rotating_state_keys_signs_nobody_out() {
    use std::os::unix::fs::PermissionsExt;

    let world = SignInWorld::new().await;
    world.write("new.key", "n".repeat(64));
    let start = async |keys: Value| {
        world.gateway_with(json!({"a": world.server(json!({}))}), json!({"state_keys": keys})).await
    };
    let (client, mut tokens) = world.sign_in(&start(Value::Null).await, "ann", "a").await;
    for name in ["toolgate.db", "toolgate.db.key"] {
        assert_eq!(world.folder().join(name).metadata().unwrap().permissions().mode() & 0o777, 0o600, "{name}");
    }
    let (old, new) = (json!({"file": "state.key"}), json!({"file": "new.key"}));
    for keys in [json!([old]), json!([new, old])] {
        let gateway = start(keys).await;
        get_order(&gateway, "a").token(&tokens.access).await.success();
        tokens = Tokens::of(&client.refresh(&gateway, &tokens).await);
    }
    get_order(&start(json!([new])).await, "a").token(&tokens.access).await.success();
}

#[tokio::test]
async fn a_database_that_cannot_be_used_stops_the_start_and_is_named() {
    let world = SignInWorld::new().await;
    world.write("text.db", "not a database, but long enough to be taken for one".repeat(99));
    world.write("misspelt.url", "postgres://toolgate@127.0.0.1:1/postgres?sslpassword=a-secret");
    for (database, cause) in [
        (json!({"file": "text.db"}), "not a database"),
        (json!({"file": "missing/toolgate.db"}), "cannot create"),
        (json!({"postgres_url": {"file": "misspelt.url"}}), "sslpassword"),
    ] {
        let mut config = world.config(json!({}), json!({"listen": "127.0.0.1:0"}));
        config["database"] = database;
        let output = world.run(&config, "serve", &[]).await;
        assert!(output.code != 0 && output.stderr.contains(cause), "{output:?}");
        assert!(!output.stderr.contains("a-secret"), "{output:?}");
    }
}

#[tokio::test]
async fn another_owner_of_a_servers_id_inherits_no_key() {
    let world = SignInWorld::new().await;
    let gateway = world
        .gateway(json!({"a": world.server(json!({"auth": {"issuers": ["corp"], "claims": {}, "api_keys": true}}))}))
        .await;
    let config = gateway.config_file.to_str().unwrap();
    for (owner, status) in [(&[][..], 200), (&["--namespace", "team-a"], 401), (&["--namespace", "files"], 401)] {
        let arguments = [&["keys", "create", "--config", config, "--server", "a", "--subject", "bot"], owner].concat();
        let created = run(world.folder(), &arguments, &[]).await;
        assert_eq!(created.code, 0, "{created:?}");
        assert_eq!(get_order(&gateway, "a").token(created.stdout.trim()).await.status, status, "{owner:?}");
    }
}
