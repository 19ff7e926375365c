//! The database's file, the keys that seal what is in it, and whose its rows are.

use serde_json::{Value, json};
use toolgate_tests::sign_in::{SignInWorld, Tokens};
use toolgate_tests::{PostgresServer, assert_has, free_port, get_order, run};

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
    start(Value::Null).await.log_with("sign-ins use the key beside the database").await;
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
async fn a_database_that_cannot_be_used_stops_the_start_and_fails_the_check() {
    let world = SignInWorld::new().await;
    world.write("text.db", "not a database, but long enough to be taken for one".repeat(99));
    world.write("folder.db/file", "");
    world.write("keyed.db.key", "short");
    world.write("misspelt.url", "postgres://toolgate@127.0.0.1:1/postgres?sslpassword=a-secret");
    for (database, cause) in [
        (json!({"file": "text.db"}), "text.db: file is not a database"),
        (json!({"file": "folder.db"}), "folder.db: Is a directory"),
        (json!({"file": "keyed.db"}), "keyed.db.key: a key has at least 32 characters"),
        (json!({"file": "missing/toolgate.db"}), "set `database.file` to a path in a writable folder"),
        (json!({"postgres_url": {"file": "misspelt.url"}}), "sslpassword"),
    ] {
        let mut config = world.config(json!({}), json!({"listen": "127.0.0.1:0"}));
        config["database"] = database;
        for command in ["check", "serve"] {
            let output = world.run(&config, command, &[]).await;
            assert!(output.code != 0 && output.stderr.contains(cause), "{command}: {output:?}");
            assert!(!output.stderr.contains("a-secret"), "{output:?}");
        }
        world.run(&config, "check", &["--no-secrets"]).await.success();
    }
}

#[tokio::test]
async fn check_only_warns_of_a_database_that_a_gateway_would_start_without() {
    let mut world = SignInWorld::new().await;
    world.write("toolgate.db", "not a database, but long enough to be taken for one".repeat(99));
    let left_over = json!({"servers": {"a": world.open_server(json!({}))}});
    assert_has(&world.run(&left_over, "check", &[]).await.success(), "file is not a database");

    world.use_postgres(&format!("postgres://toolgate@127.0.0.1:{}/postgres", free_port()));
    let config = world.config(json!({"a": world.server(json!({}))}), json!({}));
    assert_has(&world.run(&config, "check", &[]).await.success(), "the database is unavailable");
    world.run(&config, "check", &["--strict"]).await.failure();
}

/// Runs the commands that only read, and returns what they warned of.
async fn look(world: &SignInWorld, config: &Value) -> String {
    world.run(config, "check", &["--strict"]).await.success();
    world.run(config, "tools", &["--claims", "{}"]).await.success();
    let explained = world.run(config, "explain", &["--claims", "{}", "listOrders", r#"{"tenant":"t"}"#]).await;
    assert_eq!(explained.code, 0, "{explained:?}");
    explained.stderr
}

#[tokio::test]
async fn commands_that_only_look_do_not_migrate_a_file() {
    let world = SignInWorld::new().await;
    let file = world.write("toolgate.db", "");
    let warnings = look(&world, &world.config(json!({"a": world.server(json!({}))}), json!({}))).await;
    assert!(!warnings.contains("blocks are not checked"), "{warnings}");
    assert_eq!(file.metadata().unwrap().len(), 0);
    assert!(!world.folder().join("toolgate.db-wal").exists());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn commands_that_only_look_do_not_migrate_postgres_and_name_a_schema_of_another_version() {
    let (mut world, postgres) = (SignInWorld::new().await, PostgresServer::running().await);
    world.use_postgres(&postgres.url());
    let config = world.config(json!({"a": world.server(json!({}))}), json!({}));
    look(&world, &config).await;
    assert_eq!(postgres.query("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'").await, "0");

    world.run(&config, "block", &["--issuer", "corp", "--subject", "ann"]).await.success();
    assert_has(&world.run(&config, "tools", &["--claims", r#"{"sub":"ann"}"#]).await.failure(), "is blocked");

    postgres.query("UPDATE _sqlx_migrations SET version = version + 1000").await;
    assert_has(&world.run(&config, "check", &[]).await.failure(), "a newer toolgate");

    postgres.query("DELETE FROM _sqlx_migrations").await;
    assert_has(&look(&world, &config).await, "an older toolgate");
    assert_eq!(postgres.query("SELECT count(*) FROM _sqlx_migrations").await, "0");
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
