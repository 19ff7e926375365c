//! Programs that embed the gateway: those of `gateway/examples` and `tests/peers/modules`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tokio::process::Command;
use toolgate_tests::{LEGACY, Rpc, World, assert_has, binary, eventually, free_port, http_client, merged};

use super::support::*;

/// `cargo test` builds it, unless `--test` narrows it down.
fn example(name: &str) -> PathBuf {
    let beside = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples").join(name);
    assert!(beside.is_file(), "run `cargo build --examples` first");
    beside
}

fn sample(world: &World, source: Value, server: Value) -> Value {
    let sources = json!({"sources": [merged(json!({"module": "sample"}), source)]});
    world.config(json!({"a": world.server(merged(sources, server))}), json!({}))
}

fn as_ann(world: &World, config: &Value) -> Piped {
    Piped::of(&mut stdio_command(&example("module"), world, config, &["--token", &token_of(world, "ann")]))
}

fn calling(tool: &str, arguments: Value) -> Value {
    modern(request(1, "tools/call", json!({"name": tool, "arguments": arguments})))
}

#[tokio::test]
#[ignore = "needs the examples to be built"]
async fn each_example_does_what_its_comment_says() {
    for (name, tool, arguments, printed) in [
        ("module", "add", r#"{"a": 2, "b": 3}"#, r#"{"sum":5}"#),
        ("handler", "to_miles", r#"{"kilometres": 42.195}"#, "26.22"),
    ] {
        let config = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../gateway/examples/{name}.yaml"));
        let mut command = Command::new(example(name));
        let output = command.args(["call", "--config"]).arg(config).args([tool, arguments]).output().await.unwrap();
        assert_eq!((output.status.code(), String::from_utf8_lossy(&output.stdout).trim()), (Some(0), printed));
    }
}

#[tokio::test]
#[ignore = "needs the examples to be built"]
async fn schemas_come_from_types_and_calls_are_checked_against_them() {
    let world = world().await;
    let mut client = as_ann(&world, &sample(&world, json!({"timeout": "300ms"}), json!({})));
    let add = client.ask(modern(request(1, "tools/list", json!({})))).await["result"]["tools"][0].take();
    let (input, term) = (&add["inputSchema"], &add["inputSchema"]["properties"]["a"]);
    assert_eq!(
        json!([term["type"], term["description"], input["required"]]),
        json!(["integer", "The first term.", ["a", "b"]])
    );
    assert_eq!(json!([add["outputSchema"]["required"], add["annotations"]["readOnlyHint"]]), json!([["sum"], true]));

    for (tool, arguments, succeeds, said) in [
        ("add", json!({"a": 2, "b": 3}), true, r#"{"sum":5}"#),
        ("add", json!({"a": "2", "b": "9007199254740993"}), true, r#"{"sum":9007199254740995}"#),
        ("rebuild", json!({"region": 7, "shards": "1"}), true, "Rebuilt 7."),
        ("add", json!({"a": 2, "b": 3, "extra": 4}), false, "extra"),
        ("add", json!({"a": 2, "b": "three"}), false, "integer"),
        ("add", json!({"a": i64::MAX, "b": 1}), false, "The sum is too large."),
        ("whoami", json!({}), true, "ann on a"),
        ("rebuild", json!({"region": "eu", "shards": 60_000}), false, "did not finish within 300ms"),
    ] {
        let answer = client.ask(calling(tool, arguments)).await;
        let text = answer["result"]["content"][0]["text"].as_str().unwrap();
        assert!(outcome(&answer).1 == succeeds && text.contains(said), "{answer}");
    }
}

#[tokio::test]
#[ignore = "needs the examples to be built"]
async fn a_module_is_reached_only_through_a_source_and_under_its_server_s_rules() {
    let world = world().await;
    let unnamed = world.config(servers(&world, json!({})), json!({}));
    let denied = sample(&world, json!({}), json!({"deny": [{"tools": {"names": ["whoami"]}}]}));
    for config in [unnamed, denied] {
        assert_eq!(as_ann(&world, &config).ask(calling("whoami", json!({}))).await["error"]["code"], -32602);
    }
    let bound = sample(&world, json!({"prefix": "x_", "bind": {"region": {"claim": "sub"}}}), json!({}));
    let answer = as_ann(&world, &bound).ask(calling("x_rebuild", json!({"shards": 1}))).await;
    assert_eq!(answer["result"]["structuredContent"], "Rebuilt ann.", "{answer}");
}

#[tokio::test]
#[ignore = "needs the examples to be built"]
async fn over_http_progress_is_streamed_and_a_mirrored_argument_is_checked() {
    let (world, address) = (world().await, format!("127.0.0.1:{}", free_port()));
    let config = merged(sample(&world, json!({}), json!({})), json!({"listen": address, "audit": "none"}));
    let mut command = Command::new(example("module"));
    command.args(["serve", "--config"]).arg(world.write("serve.yaml", config.to_string()));
    let _process = command.stderr(std::process::Stdio::null()).kill_on_drop(true).spawn().unwrap();
    let http = http_client().build().unwrap();
    let rpc = |method, params| {
        Rpc::new(&http, &format!("http://{address}/server/a"), method, params).token(&token_of(&world, "ann"))
    };
    eventually("it serves", async || rpc("tools/list", json!({})).open().await.is_ok_and(|it| it.status() == 200))
        .await;
    let listed = rpc("tools/list", json!({})).await.result();
    assert_eq!(listed["tools"][2]["inputSchema"]["properties"]["region"]["x-mcp-header"], "Region");

    let rebuild = rpc("tools/call", json!({"name": "rebuild", "arguments": {"region": "eu", "shards": 2}}));
    let stating = |region| rebuild.clone().header("mcp-param-region", region);
    for unlike in [rebuild.clone(), stating("us")] {
        assert_eq!(unlike.await.error(), (400, -32020));
    }
    for fitting in [stating("eu"), stating("=?base64?ZXU=?="), rebuild.clone().revision(LEGACY)] {
        assert_eq!(fitting.clone().await.header("content-type"), "application/json");
        let mut events = fitting.param("_meta", json!({"progressToken": "p"})).events().await;
        for done in [1.0, 2.0] {
            assert_eq!(events.next().await["params"], json!({"progress": done, "total": 2.0, "progressToken": "p"}));
        }
        assert_eq!(outcome(&events.next().await), (7, true));
        events.ends().await;
    }
}

/// What `program` says as it refuses to serve the module `sample`.
async fn load_error(program: &Path) -> String {
    let world = world().await;
    let output = stdio_command(program, &world, &sample(&world, json!({}), json!({})), &[]).output().await.unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[tokio::test]
async fn a_module_that_the_program_lacks_is_a_load_error() {
    assert_has(&load_error(&binary()).await, "this program has no module `sample`");
}

#[tokio::test]
#[ignore = "needs the examples to be built"]
async fn a_tool_with_an_invalid_mirror_header_is_a_load_error() {
    let said = load_error(&example("bad-mirror")).await;
    assert_has(&said, "the tool `route`: its x-mcp-header");
    assert_has(&said, "is not a header name");
}
