//! Resources in files: checked, explained and locked without a cluster.

use serde_json::{Value, json};
use toolgate_tests::{Answer, ORDERS_SPEC, World, merged};

fn object(kind: &str, name: &str, content: Value) -> Value {
    let metadata = json!({"name": name, "namespace": "team", "labels": {"toolgate.dev/readable": "true"}});
    merged(json!({"kind": kind, "metadata": metadata}), content)
}

fn server(world: &World, name: &str, source: Value) -> Value {
    object("McpServer", name, json!({"spec": world.server(json!({"sources": [world.source(source)]}))}))
}

fn granting(world: &World) -> Value {
    world.config(json!({}), json!({"kubernetes": {"namespaces": {"team": {"hosts": ["127.0.0.1"]}}}}))
}

#[tokio::test]
async fn a_resource_is_called_with_the_config_map_and_the_secret_beside_it() {
    let world = World::new().await;
    let source = json!({
        "openapi": {"config_map": {"name": "specs", "key": "orders.yaml"}},
        "credential": {"bearer": {"secret": {"name": "api", "key": "token"}}},
    });
    let spec = object("ConfigMap", "specs", json!({"data": {"orders.yaml": ORDERS_SPEC}}));
    let other = object("Deployment", "orders", json!({"spec": {"replicas": 2}}));
    world.write("team.yaml", format!("{}\n---\n{spec}\n---\n{other}\n---\n", server(&world, "team.orders", source)));
    let secret = object("Secret", "api", json!({"stringData": {"token": "the-token"}}));
    world.write("secrets.json", json!({"kind": "List", "items": [secret]}).to_string());

    let checked = world.run(&granting(&world), "check", &["--no-secrets", "--resources", "team.yaml"]).await;
    assert!(checked.code == 0 && checked.stdout.starts_with("team.orders: 5 tools"), "{checked:?}");
    let call = ["listOrders", r#"{"tenant":"t"}"#, "--claims", "{}", "--resources", "team.yaml"];
    let refused = world.run(&granting(&world), "call", &call).await;
    assert!(refused.stderr.contains("no Secret `api`"), "{refused:?}");
    world.run(&granting(&world), "call", &[&call[..], &["--resources", "secrets.json"]].concat()).await;
    assert_eq!(world.api.take_one().header("authorization"), Some("Bearer the-token"));
}

#[tokio::test]
async fn a_resource_takes_overrides_as_a_map_and_as_a_list() {
    let world = World::new().await;
    let listed = json!([{"tools": {"tags": ["orders"]}, "fixed": {"tenant": "t"}}]);
    for overrides in [json!({"listOrders": {"fixed": {"tenant": "t"}}}), listed] {
        let source = json!({"openapi": {"inline": ORDERS_SPEC}, "overrides": overrides});
        world.write("team.yaml", server(&world, "team", source).to_string());
        let call = ["listOrders", "{}", "--claims", "{}", "--resources", "team.yaml"];
        world.run(&granting(&world), "call", &call).await;
        assert_eq!(world.api.take_one().target, "/tenants/t/orders");
    }
}

#[tokio::test]
async fn a_resource_in_a_file_gets_no_more_than_its_grant() {
    let world = World::new().await;
    let inline = json!({"openapi": {"inline": ORDERS_SPEC}});
    for (resource, why) in [
        (server(&world, "other", inline.clone()), "team/other: `other` is not among the `servers`"),
        (server(&world, "team", json!({})), "cannot name the gateway's files"),
        (server(&world, "team", merged(inline.clone(), json!({"base_url": "http://a.test"}))), "not among the `hosts`"),
        (merged(server(&world, "team", inline), json!({"metadata": {"name": "team"}})), "no `metadata.namespace`"),
    ] {
        world.write("team.yaml", resource.to_string());
        let output = world.run(&granting(&world), "check", &["--no-secrets", "--resources", "team.yaml"]).await;
        assert!(output.code == 1 && output.stderr.contains(why), "{output:?}");
    }
    let served = world.run(&granting(&world), "serve", &["--resources", "team.yaml"]).await;
    assert!(served.code == 1 && served.stderr.contains("not for serving"), "{served:?}");
}

#[tokio::test]
async fn a_resource_is_notified_of_approvals_only_at_granted_hosts() {
    let world = World::new().await;
    let config = merged(granting(&world), json!({"database": {"file": "toolgate.db"}}));
    let (granted, away) = (&world.api.url, "http://a.test");
    for (notify, is_granted) in [
        (json!({"url": granted}), true),
        (json!({"url": away}), false),
        (json!({"url": granted, "proxy": {"url": away}}), false),
    ] {
        let mut resource = server(&world, "team", json!({"openapi": {"inline": ORDERS_SPEC}}));
        resource["spec"]["approve"] = json!([{"by": {"claims": {"groups": "finance"}}, "notify": notify}]);
        world.write("team.yaml", resource.to_string());
        let output = world.run(&config, "check", &["--no-secrets", "--resources", "team.yaml"]).await;
        assert_eq!(output.code == 0, is_granted, "{output:?}");
        assert_eq!(output.stderr.contains("not among the `hosts`"), !is_granted);
    }
}

#[tokio::test]
async fn locking_a_resource_releases_its_remote_tools() {
    let world = World::new().await;
    world.api.answer(Answer::bytes("text/yaml", ORDERS_SPEC));
    world.write("team.yaml", server(&world, "team", json!({"openapi": world.api.url})).to_string());
    let (config, resources) =
        (merged(granting(&world), json!({"lock": "toolgate.lock"})), ["--resources", "team.yaml"]);
    for (options, tools) in [(&[][..], 0), (&resources, 5)] {
        let locked = world.run(&config, "lock", options).await;
        assert_eq!(locked.stderr.contains("--resources"), options.is_empty());
        assert_eq!(world.run(&config, "tools", &resources).await.stdout.lines().count(), tools);
    }
}

#[tokio::test]
async fn a_broken_or_ungranted_resource_stays_as_it_is_locked_and_does_not_stop_the_others() {
    let world = World::new().await;
    let inline = |spec: &str| json!({"openapi": {"inline": spec}});
    let lock = async |items: Value| {
        world.write("all.yaml", json!({"kind": "List", "items": items}).to_string());
        world.run(&granting(&world), "lock", &["--resources", "all.yaml"]).await
    };
    lock(json!([server(&world, "team.a", inline(ORDERS_SPEC))])).await;
    let items = [("team.a", "broken"), ("team.b", ORDERS_SPEC), ("other", ORDERS_SPEC)];
    let locked = lock(items.iter().map(|(name, spec)| server(&world, name, inline(spec))).collect()).await;
    assert!(locked.code == 0 && locked.stdout.contains("10 tools of 2 servers"), "{locked:?}");
    assert!(locked.stderr.contains("team.a does not load") && locked.stderr.contains("team/other"), "{locked:?}");
}

#[tokio::test]
async fn a_namespace_has_a_bound_on_its_servers_and_on_its_distinct_specs() {
    let world = World::new().await;
    let other_spec = format!("{ORDERS_SPEC}# Another.\n");
    world.api.answer(Answer::bytes("text/yaml", ORDERS_SPEC));
    let sources = [
        ("team.a", json!({"inline": ORDERS_SPEC})),
        ("team.inline", json!({"inline": other_spec})),
        ("team.url", json!(world.api.url)),
        ("team.same", json!({"inline": ORDERS_SPEC})),
        ("team.fifth", json!({"inline": ORDERS_SPEC})),
    ];
    let items = sources.map(|(name, openapi)| server(&world, name, json!({"openapi": openapi})));
    world.write("all.json", json!({"kind": "List", "items": items}).to_string());
    let size = format!("{}B", ORDERS_SPEC.len() * 3 / 2);
    let grant = json!({"hosts": ["127.0.0.1"], "max_servers": 4, "total_spec_size": size});
    let config = world.config(json!({}), json!({"kubernetes": {"namespaces": {"team": grant}}}));
    let output = world.run(&config, "check", &["--no-secrets", "--resources", "all.json"]).await;
    assert!(output.stdout.contains("team.a: 5 tools") && output.stdout.contains("team.same: 5 tools"), "{output:?}");
    for (name, key) in
        [("team.inline", "total_spec_size"), ("team.url", "total_spec_size"), ("team.fifth", "max_servers")]
    {
        assert!(output.stderr.lines().any(|line| line.contains(name) && line.contains(key)), "{output:?}");
        assert!(!output.stdout.contains(name), "{output:?}");
    }
}
