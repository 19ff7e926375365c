//! The demo does what it prints.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use toolgate_tests::{Reply, Rpc, TIMEOUT, assert_has, binary, http_client};

use super::support::set;

struct Demo {
    guide: Vec<String>,
    http: reqwest::Client,
    _process: Child,
    /// A demo that is killed cannot remove its own files.
    _folder: tempfile::TempDir,
}

impl Demo {
    async fn start() -> Self {
        let (mut command, folder) = (Command::new(binary()), tempfile::tempdir().unwrap());
        command.args(["demo", "--port", "0"]).env("TMPDIR", folder.path()).kill_on_drop(true);
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (mut lines, mut guide) = (BufReader::new(process.stdout.take().unwrap()).lines(), Vec::<String>::new());
        while guide.last().is_none_or(|line| line != "The audit log follows.") {
            let line = tokio::time::timeout(TIMEOUT, lines.next_line()).await.unwrap().unwrap();
            guide.push(line.expect("the demo ended").trim().to_owned());
        }
        let http = http_client().build().unwrap();
        Self { guide, http, _process: process, _folder: folder }
    }

    /// A request to a server that the guide names, with a token that it names.
    fn rpc(&self, server: &str, token: &str, method: &str, params: Value) -> Rpc {
        let words = || self.guide.iter().flat_map(|line| line.split(' '));
        let url = words().find(|word| word.ends_with(&format!("/server/{server}"))).unwrap();
        let token = words().find_map(|word| word.strip_prefix(token)?.strip_prefix('=')).unwrap();
        Rpc::new(&self.http, url, method, params).token(token)
    }

    /// Sends what curl would for this line.
    async fn curl(&self, line: &str) -> Reply {
        let mut request = self.http.post(line.split(' ').find(|word| word.starts_with("http://")).unwrap());
        for [option, value] in line.split('\'').collect::<Vec<_>>().as_chunks().0 {
            request = match (option.split_whitespace().last(), value.split_once(": ")) {
                (Some("-H"), Some((name, value))) => request.header(name, value),
                (Some("-d"), _) => request.body(value.to_string()),
                _ => request,
            };
        }
        Reply::read(request.send().await.unwrap()).await
    }
}

#[tokio::test]
async fn its_curl_lines_give_a_success_and_two_refusals() {
    let demo = Demo::start().await;
    let lines: Vec<_> = demo.guide.iter().filter(|line| line.starts_with("curl ")).collect();
    let [list, write_as_reader, cross_tenant] = lines[..] else { panic!("{lines:?}") };

    let orders = demo.curl(list).await.success();
    assert!(orders.contains("Anvil") && !orders.contains("Hammock"), "{orders}");
    let refused = demo.curl(write_as_reader).await;
    assert_eq!(refused.status, 403);
    assert_has(&refused.body, "orders:write");
    assert_eq!(demo.curl(cross_tenant).await.status, 401);
}

#[tokio::test]
async fn its_api_keeps_state_and_its_tenants_apart() {
    let demo = Demo::start().await;
    let call = |name, arguments| json!({"name": name, "arguments": arguments});
    let acme = |name, arguments| demo.rpc("acme", "ACME_WRITER", "tools/call", call(name, arguments));
    let globex = |method, params| demo.rpc("globex", "GLOBEX_READER", method, params);

    let created = acme("createOrder", json!({"body": {"item": "Skates", "total": 120}})).await.result();
    let id = &created["structuredContent"]["id"];
    let refund = |amount| acme("refundOrder", json!({"id": id, "body": {"amount": amount}}));
    assert_has(&refund(501).await.failure(), "args.body.amount <= 500");
    assert_has(&refund(121).await.failure(), "HTTP 409");
    refund(120).await.success();
    assert_eq!(acme("getOrder", json!({"id": id})).await.result()["structuredContent"]["status"], "refunded");

    assert_eq!(globex("tools/list", json!({})).await.tool_names(), set(&["globex_getOrder", "globex_listOrders"]));
    assert_has(&globex("tools/call", call("globex_getOrder", json!({"id": id}))).await.failure(), "HTTP 404");
}

#[tokio::test]
async fn it_prints_the_address_of_its_console() {
    let demo = Demo::start().await;
    let url = demo.guide.iter().find_map(|line| line.strip_suffix("the console")).unwrap().trim();
    let page = Reply::read(demo.http.get(url).send().await.unwrap()).await;
    assert!(page.status == 200 && page.body.contains("<title>toolgate</title>"), "{page:?}");
}
