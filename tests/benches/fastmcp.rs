//! The plain read through FastMCP, with the same spec, token and API.

use std::process::Stdio;
use std::rc::Rc;

use serde_json::json;
use tokio::net::TcpStream;
use tokio::process::Command;
use toolgate_tests::{Answer, MockApi, PUBLIC_URL, Rpc, World, eventually, free_port, http_client, peer};

use crate::load::{Expect, Figures, IN_FLIGHT, Prepared, drive, for_a_window};
use crate::plan::{KIB, SERVER, answer};
use crate::process::Process;
use crate::report::{Row, Skipped};
use crate::specs;
use crate::specs::{arguments, item};

pub async fn read() -> Row {
    let probe = Command::new("python").args(["-c", "import fastmcp"]).stderr(Stdio::null()).status().await;
    if !probe.is_ok_and(|status| status.success()) {
        return Err(Skipped::needs("`python` with fastmcp"));
    }
    let world = World::new().await;
    let keys = MockApi::start().await;
    let port = free_port();
    answer(&world.api, &item(KIB));
    keys.answer(Answer::json(world.issuer.jwks()));
    let settings = json!({
        "spec": specs::source(&world, 10, 0)["openapi"],
        "api": world.api.url,
        "keys": keys.url,
        "issuer": world.issuer.url,
        "audience": format!("{PUBLIC_URL}/server/{SERVER}"),
        "port": port,
    });
    let server = peer("bench/fastmcp_server.py").arg(settings.to_string()).current_dir(world.folder()).spawn().unwrap();
    eventually("FastMCP listens", async || TcpStream::connect(("127.0.0.1", port)).await.is_ok()).await;

    let http = http_client().build().unwrap();
    let url = format!("http://127.0.0.1:{port}/mcp");
    let rpc = Rpc::new(&http, &url, "tools/call", json!({"name": "getItem", "arguments": arguments(json!({}))}));
    let rpc = rpc.token(&world.token(SERVER, json!({"scope": "read"})));
    let read = Prepared::rpc(&url, &rpc, Expect::Content(Rc::new(item(KIB))));
    let send = async |_| read.send(&http).await;
    drive(IN_FLIGHT, |index| index < 4 * IN_FLIGHT, &send).await;
    let figures = Figures::of(Process(server.id().unwrap()), drive(IN_FLIGHT, for_a_window(), &send)).await;
    Ok(figures.cells())
}
