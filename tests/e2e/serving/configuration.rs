//! A mistaken configuration is refused with its file, its line and the cure.

use std::path::Path;

use toolgate_tests::{World, assert_has, run};

/// Five lines, which a case continues.
const OPEN: &str = "servers:\n  a:\n    auth: anonymous\n    sources:\n      - openapi: orders.yaml\n";
/// Five lines, of a server that still needs `auth` and `allow`.
const GUARDED: &str = "issuers:\n  corp: {url: https://corp.example, jwks_file: corp.jwks.json}\n\
                       servers:\n  a:\n    sources: [{openapi: orders.yaml}]\n";

#[tokio::test]
async fn each_mistake_gets_its_line_and_a_cure() {
    let in_source = |line: &str| format!("{OPEN}        {line}\n");
    let in_server = |lines: &[&str]| format!("{GUARDED}    {}\n", lines.join("\n    "));
    let cases = [
        ("listen: 8080".into(), 1, "as in 127.0.0.1:8080"),
        ("listen: 0.0.0.0:8080".into(), 1, "`public_url`"),
        ("admin_listen: 127.0.0.1:8080".into(), 1, "another port"),
        (format!("{OPEN}public_url: https://a.example/server/a"), 6, "before `/server/`"),
        (
            "issuers: {a: {url: 'https://a.example/.well-known/openid-configuration'}}".into(),
            1,
            "before `/.well-known/`",
        ),
        ("apiVersion: toolgate.dev/v1alpha1".into(), 1, "--resources"),
        ("workers: 0".into(), 1, "at least 1"),
        ("limits: {calls_in_flight: -1}".into(), 1, "a whole number"),
        ("limits: {request_body: 8 megs}".into(), 1, "8MiB"),
        ("allowed_origins: [https://app.example/page]".into(), 1, "only a scheme, a host and a port"),
        ("servers:\n  - a".into(), 2, "a mapping belongs here"),
        ("servers:\n\ta: 1".into(), 2, "replace the tab"),
        (format!("{OPEN}     prefix: x"), 6, "not indented like"),
        (format!("{OPEN}      - openapi: orders.yaml"), 6, "give one of the sources a `prefix`"),
        (OPEN.replace("orders.yaml", "absent.yaml"), 5, "absent.yaml"),
        (in_source("baseUrl: https://api.example"), 6, "Did you mean `base_url`?"),
        (in_source("base_url: api.example"), 6, "as in https://"),
        (in_source("base_url: ${API}"), 6, "not expanded"),
        (in_source("base_url: {env: API}"), 6, "only secrets"),
        (OPEN.replace("orders.yaml", "page.html"), 5, "a web page"),
        (in_source("timeout: 30"), 6, "30s"),
        (in_source("include: {methods: GET}"), 6, "a list belongs here"),
        (in_source("include: {names: [*Order]}"), 6, "in quotes"),
        (in_source("overrides: {listOrder: {name: x}}"), 6, "Did you mean `listOrders`?"),
        (in_source("credential: bearer"), 6, "{word: value}"),
        (in_source("credential: {bearer: written-out}"), 6, "{env: NAME}"),
        (in_source("credential: {bearer: {env: HOME}}"), 6, "needs a `base_url`"),
        (in_server(&["allow: all"]), 4, "`auth: anonymous`"),
        (in_server(&["auth: {issuers: [corp]}"]), 4, "`allow: all`"),
        (in_server(&["auth: {issuers: [corp]}", "allow: [read]"]), 7, "a mapping belongs here"),
        (in_server(&["auth: {issuers: [crop]}", "allow: all"]), 6, "Did you mean `corp`?"),
        (in_server(&["auth: {issuers: [corp]}", "allow: {scopes: [read]}"]), 7, "a list belongs here"),
        (in_server(&["auth: {issuers: [corp]}", "allow: [{scopes: [read write]}]"]), 7, "list each by itself"),
    ];
    let world = World::new().await;
    world.write("page.html", "<!doctype html>\n<script>\n  url: a: b\n</script>");
    let mut unhelpful = Vec::new();
    for (text, line, cure) in cases {
        world.write("gate.yaml", &text);
        let output = run(world.folder(), &["check", "--config", "gate.yaml"], &[]).await;
        if output.code != 1 || !output.stderr.contains(&format!("gate.yaml:{line}: ")) || !output.stderr.contains(cure)
        {
            unhelpful.push((text, output));
        }
    }
    assert!(unhelpful.is_empty(), "{unhelpful:#?}");
}

#[tokio::test]
async fn a_mistake_keeps_the_gateway_from_starting() {
    let world = World::new().await;
    world.write("gate.yaml", format!("{OPEN}      - openapi: orders.yaml\nlisten: 127.0.0.1:0\n"));
    let output = run(world.folder(), &["serve", "--config", "gate.yaml"], &[]).await;
    assert_eq!(output.code, 1);
    assert_has(&output.stderr, "gate.yaml:6: ");
}

#[tokio::test]
async fn the_examples_load_without_a_warning() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../deploy/examples");
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let examples: Vec<_> = paths.filter(|path| path.extension().is_some_and(|it| it == "yaml")).collect();
    assert!(!examples.is_empty());
    // Run from elsewhere, since an example's paths start at its own file.
    let elsewhere = tempfile::tempdir().unwrap();
    for path in examples {
        let output = run(elsewhere.path(), &["check", "--no-secrets", "--config", path.to_str().unwrap()], &[]).await;
        assert!(output.code == 0 && !output.stdout.contains("warning"), "{}: {output:?}", path.display());
    }
}
