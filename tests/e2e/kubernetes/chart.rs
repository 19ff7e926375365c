//! What the chart makes of its values, without a cluster.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use toolgate_tests::{World, run};

use super::programs::{CHART, deploy_path, every_option, helm, read_yaml, render};

fn only<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    objects.iter().find(|it| it["kind"] == kind && it["metadata"]["name"] == name).expect(kind)
}

fn configuration(objects: &[Value]) -> Value {
    serde_saphyr::from_str(only(objects, "ConfigMap", "toolgate")["data"]["toolgate.yaml"].as_str().unwrap()).unwrap()
}

#[tokio::test]
async fn the_charts_crd_is_the_one_that_the_gateway_prints() {
    let printed = run(CHART.as_ref(), &["schema", "--crd"], &[]).await.stdout;
    assert!(
        printed == std::fs::read_to_string(format!("{CHART}/crds/mcpservers.yaml")).unwrap(),
        "print it again: cargo run -- schema --crd > deploy/helm/toolgate/crds/mcpservers.yaml"
    );
}

#[tokio::test]
async fn the_chart_has_the_gateways_version_and_knows_each_key_of_a_grant() {
    assert_eq!(read_yaml(format!("{CHART}/Chart.yaml"))["appVersion"], env!("CARGO_PKG_VERSION"));
    let keys = |schema: &Value| schema["properties"].as_object().unwrap().keys().cloned().collect::<BTreeSet<_>>();
    let printed: Value = serde_json::from_str(&run(CHART.as_ref(), &["schema"], &[]).await.stdout).unwrap();
    let of_values = read_yaml(format!("{CHART}/values.schema.json"));
    assert_eq!(keys(&of_values["definitions"]["grant"]), keys(&printed["$defs"]["Grant"]));
}

#[tokio::test]
#[ignore = "needs helm"]
async fn the_chart_passes_lint() {
    for values in [json!({}), read_yaml(deploy_path("kubernetes/values.yaml")), every_option()] {
        helm("/dev/null".as_ref(), &["lint", "--strict"], &values).await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs helm"]
async fn every_option_is_rendered_and_the_gateway_accepts_the_configuration() {
    let objects = render(&every_option()).await.unwrap();
    let config = configuration(&objects);
    assert_eq!(config["public_url"], "https://mcp.example:8443");
    assert_eq!(config["shutdown"], json!({"delay": "20s", "timeout": "100s"}));
    assert_eq!(config["state_keys"], json!([{"file": "../state-keys/new"}, {"file": "../state-keys/old"}]));
    assert_eq!(config["signing_keys"], json!([{"file": "../signing-keys/key"}]));
    assert_eq!(config["store"], json!({"redis_url": {"file": "../redis/url"}}));
    let checked = World::new().await.run(&config, "check", &["--no-secrets"]).await;
    assert_eq!(checked.code, 0, "{checked:?}");

    for (kind, pointer, expected) in [
        ("Deployment", "/spec/template/spec/terminationGracePeriodSeconds", json!(140)),
        ("Deployment", "/spec/template/spec/containers/0/securityContext/readOnlyRootFilesystem", json!(true)),
        ("Deployment", "/spec/template/spec/volumes/3/secret/secretName", json!("own-keys")),
        ("Deployment", "/spec/replicas", Value::Null),
        ("ConfigMap", "/data/notes.txt", json!("  two\nlines")),
        ("HorizontalPodAutoscaler", "/spec/scaleTargetRef/name", json!("toolgate")),
        ("PodDisruptionBudget", "/spec/maxUnavailable", json!("25%")),
        ("NetworkPolicy", "/spec/policyTypes", json!(["Ingress", "Egress"])),
        ("Ingress", "/spec/rules/0/host", json!("mcp.example")),
        ("HTTPRoute", "/spec/hostnames", json!(["mcp.example"])),
        ("HTTPRoute", "/spec/rules/0/backendRefs", json!([{"name": "toolgate", "port": 8000}])),
        ("HTTPRoute", "/spec/rules/0/timeouts", json!({"request": "0s"})),
        ("ServiceMonitor", "/metadata/labels/release", json!("prometheus")),
        (
            "PrometheusRule",
            "/spec/groups/0/rules/0/expr",
            json!(r#"absent(toolgate_config_stale{namespace="gateway", service="toolgate-admin"})"#),
        ),
    ] {
        assert_eq!(only(&objects, kind, "toolgate").pointer(pointer).unwrap_or(&Value::Null), &expected, "{pointer}");
    }
    let labels = &only(&objects, "Service", "toolgate-admin")["metadata"]["labels"];
    let selector = &only(&objects, "ServiceMonitor", "toolgate")["spec"]["selector"]["matchLabels"];
    assert!(selector.as_object().unwrap().iter().all(|(name, value)| labels[name] == *value));
    let dashboard = only(&objects, "ConfigMap", "toolgate-dashboard")["data"]["toolgate.json"].as_str().unwrap();
    assert_eq!(serde_json::from_str::<Value>(dashboard).unwrap()["uid"], "toolgate");
    assert!(objects.iter().all(|it| it["kind"] != "Secret"));
}

#[tokio::test]
#[ignore = "needs helm"]
async fn valkey_is_run_unless_a_store_is_given() {
    let file = |key| json!({"file": format!("../redis/{key}")});
    let variable = json!({"env": "REDIS_URL"});
    for (values, url, mounted, kinds) in [
        (json!({}), file("url"), Some("toolgate-valkey"), "Deployment NetworkPolicy Secret Service"),
        (json!({"valkey": {"existingSecret": "own"}}), file("url"), Some("own"), "Deployment NetworkPolicy Service"),
        (json!({"redis": {"existingSecret": "own", "key": "uri"}}), file("uri"), Some("own"), ""),
        (json!({"config": {"store": {"redis_url": variable}}}), variable.clone(), None, ""),
    ] {
        let objects = render(&values).await.unwrap();
        assert_eq!(configuration(&objects)["store"]["redis_url"], url, "{values}");
        let volumes = &only(&objects, "Deployment", "toolgate")["spec"]["template"]["spec"]["volumes"];
        let volume = volumes.as_array().unwrap().iter().find(|it| it["name"] == "redis");
        assert_eq!(volume.and_then(|it| it["secret"]["secretName"].as_str()), mounted, "{values}");
        let of_valkey = objects.iter().filter(|it| it["metadata"]["name"] == "toolgate-valkey");
        let rendered: BTreeSet<_> = of_valkey.map(|it| it["kind"].as_str().unwrap()).collect();
        assert_eq!(rendered, kinds.split_whitespace().collect(), "{values}");
    }
}

#[tokio::test]
#[ignore = "needs helm"]
async fn only_the_gateway_reaches_valkey_and_neither_is_taken_for_the_other() {
    let objects = render(&json!({"networkPolicy": {"egress": [{"ports": [{"port": 443}]}]}})).await.unwrap();
    let spec = |kind, name| &only(&objects, kind, name)["spec"];
    let (gateway, valkey) = (spec("Deployment", "toolgate"), spec("Deployment", "toolgate-valkey"));
    let ports = json!([{"port": 6379, "protocol": "TCP"}]);
    let policy = spec("NetworkPolicy", "toolgate-valkey");
    assert_eq!(policy["podSelector"], valkey["selector"]);
    assert_eq!(policy["ingress"], json!([{"ports": ports, "from": [{"podSelector": gateway["selector"]}]}]));
    let egress = spec("NetworkPolicy", "toolgate")["egress"].as_array().unwrap();
    assert!(egress.contains(&json!({"ports": ports, "to": [{"podSelector": valkey["selector"]}]})));

    let selects = |service, deployment: &Value| {
        let labels = &deployment["template"]["metadata"]["labels"];
        spec("Service", service)["selector"].as_object().unwrap().iter().all(|(name, value)| labels[name] == *value)
    };
    assert!(selects("toolgate", gateway) && !selects("toolgate", valkey));
    assert!(selects("toolgate-valkey", valkey) && !selects("toolgate-valkey", gateway));
}

#[tokio::test]
#[ignore = "needs helm"]
async fn only_a_glob_takes_rights_over_the_whole_cluster() {
    for (namespaces, roles) in [
        (json!({}), json!([])),
        (json!({"a": {}, "b": {}}), json!([["Role", "a"], ["Role", "b"]])),
        (json!({"a": {}, "team-?": {}}), json!([["ClusterRole", null]])),
    ] {
        let objects = render(&json!({"namespaces": namespaces})).await.unwrap();
        let with_rules = objects.iter().filter(|it| it.get("rules").is_some());
        assert_eq!(with_rules.map(|it| json!([it["kind"], it["metadata"]["namespace"]])).collect::<Value>(), roles);
        assert_eq!(configuration(&objects)["public_url"], "http://toolgate.gateway.svc");
    }
}

#[tokio::test]
#[ignore = "needs helm"]
async fn a_mistake_in_the_values_is_refused() {
    for (values, complaint) in [
        (json!({"replcias": 3}), "replcias"),
        (json!({"networkPolicy": {"enabeld": true}}), "enabeld"),
        (json!({"namespaces": {"a": {"host": ["127.0.0.1"]}}}), "'host'"),
        (json!({"namespaces": {"Team": {}}}), "Team"),
        (json!({"config": {"listen": "127.0.0.1:1"}}), "listen"),
        (json!({"valkey": {"maxMemory": "0"}}), "maxMemory"),
        (json!({"publicUrl": "mcp.example"}), "publicUrl"),
        (json!({"ingress": {"enabled": true}}), "publicUrl is required"),
        (json!({"ingress": {"enabled": true}, "publicUrl": "https://mcp.example/mcp"}), "cannot have a path"),
        (json!({"httpRoute": {"enabled": true}, "publicUrl": "https://mcp.example"}), "parentRefs"),
        (json!({"httpRoute": {"timeouts": {"request": "soon"}}}), "request"),
        (json!({"serviceAccount": {"create": false}}), "serviceAccount.name"),
    ] {
        let error = render(&values).await.unwrap_err();
        assert!(error.contains(complaint), "{values}: {error}");
    }
}

#[tokio::test]
#[ignore = "needs helm"]
async fn the_routes_timeouts_can_be_changed_or_left_out() {
    for timeouts in [json!({"request": "5m", "backendRequest": "1m30s"}), Value::Null] {
        let mut values = every_option();
        values["httpRoute"]["timeouts"] = timeouts.clone();
        let objects = render(&values).await.unwrap();
        assert_eq!(only(&objects, "HTTPRoute", "toolgate")["spec"]["rules"][0]["timeouts"], timeouts);
    }
}

#[tokio::test]
#[ignore = "needs helm"]
async fn the_accounts_token_is_mounted_only_where_it_is_needed() {
    let issuer = json!({"keys_token": {"file": "/var/run/secrets/kubernetes.io/serviceaccount/token"}});
    for (values, is_mounted) in [
        (json!({}), false),
        (json!({"namespaces": {"a": {}}}), true),
        (json!({"serviceAccount": {"mountToken": true}}), true),
        (json!({"config": {"issuers": {"cluster": issuer}}}), true),
    ] {
        let objects = render(&values).await.unwrap();
        let pod = &only(&objects, "Deployment", "toolgate")["spec"]["template"]["spec"];
        assert_eq!(pod["automountServiceAccountToken"], is_mounted, "{values}");
    }
}

#[tokio::test]
#[ignore = "needs helm"]
async fn a_number_keeps_its_digits_or_is_refused() {
    let values = |id: &Value| json!({"config": {"servers": {"a": {"deny": [{"claims": {"org": id}}]}}}});
    for id in [json!(9_007_199_254_740_991_i64), json!(12_345_678), json!("9007199254740993")] {
        let config = configuration(&render(&values(&id)).await.unwrap());
        assert_eq!(config["servers"]["a"]["deny"][0]["claims"]["org"], id);
    }
    for id in [json!(9_007_199_254_740_993_i64), json!([1, -9_007_199_254_740_993_i64])] {
        let error = render(&values(&id)).await.unwrap_err();
        assert!(error.contains("config.servers.a.deny.0.claims.org") && error.contains("rounded"), "{error}");
    }
    let arguments = ["template", "--set=config.servers.a.auth.claims.org=9007199254740993"];
    assert!(helm("/dev/null".as_ref(), &arguments, &json!({})).await.unwrap().contains("org: 9007199254740993"));
}

#[test]
fn the_crd_lets_no_null_be_pruned() {
    fn check(schema: &Value, path: &str) {
        let properties = schema["properties"].as_object().into_iter().flatten().map(|(name, it)| (name.as_str(), it));
        for (name, member) in properties.chain(schema.get("additionalProperties").map(|it| ("*", it))) {
            assert_eq!(member["nullable"], true, "{path}.{name}");
            check(member, &format!("{path}.{name}"));
        }
        if let Some(items) = schema.get("items") {
            check(items, path);
        }
    }
    let crd = read_yaml(format!("{CHART}/crds/mcpservers.yaml"));
    let spec = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    assert!(spec["properties"]["sources"].is_object());
    check(spec, "spec");
}

#[tokio::test]
#[ignore = "needs helm"]
async fn the_url_of_postgres_is_mounted_and_its_peers_may_be_reached() {
    let peers = json!([{"podSelector": {"matchLabels": {"app": "postgres"}}}]);
    let policy = json!({"egress": [{"ports": [{"port": 443}]}]});
    let values =
        json!({"database": {"existingSecret": "postgres", "key": "uri", "to": peers}, "networkPolicy": policy});
    let objects = render(&values).await.unwrap();
    assert_eq!(configuration(&objects)["database"], json!({"postgres_url": {"file": "../database/uri"}}));
    let volumes = only(&objects, "Deployment", "toolgate")["spec"]["template"]["spec"]["volumes"].as_array().unwrap();
    assert!(volumes.contains(&json!({"name": "database", "secret": {"secretName": "postgres"}})));
    let egress = only(&objects, "NetworkPolicy", "toolgate")["spec"]["egress"].as_array().unwrap();
    assert!(egress.contains(&json!({"ports": [{"port": 5432, "protocol": "TCP"}], "to": peers})));
}

#[tokio::test]
#[ignore = "needs helm"]
async fn a_sqlite_file_is_refused_unless_one_replica_keeps_it_on_a_claim() {
    let login = json!({"issuers": {"corp": {"url": "https://login.example", "login": {"client_id": "a"}}}});
    let keys = json!({"servers": {"a": {"auth": {"api_keys": true}}, "b": {"auth": "anonymous"}}});
    let on_claim = json!({
        "replicas": 1,
        "config": {"database": {"file": "/data/toolgate.db"}},
        "extraVolumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
        "extraVolumeMounts": [{"name": "data", "mountPath": "/data"}],
    });
    let changed = |changes| toolgate_tests::merged(on_claim.clone(), changes);
    for values in [
        json!({"config": login}),
        json!({"config": keys, "replicas": 1}),
        json!({"config": {"management": {"auth": {"issuers": ["corp"]}}}}),
        json!({"config": {"servers": {"a": {"approve": [{"by": {"claims": {}}}]}}}}),
        json!({"config": {"templates": {"a": {"server": {"auth": {"api_keys": true}}}}}}),
        changed(json!({"replicas": 2})),
        changed(json!({"autoscaling": {"enabled": true}})),
        changed(json!({"extraVolumes": [{"name": "data", "emptyDir": {}}]})),
        changed(json!({"config": {"database": {"file": "/database/toolgate.db"}}})),
    ] {
        assert!(render(&values).await.unwrap_err().contains("database.existingSecret"), "{values}");
    }
    let objects = render(&on_claim).await.unwrap();
    assert_eq!(only(&objects, "Deployment", "toolgate")["spec"]["strategy"], json!({"type": "Recreate"}));
    render(&json!({"config": login, "database": {"existingSecret": "postgres"}})).await.unwrap();
}
