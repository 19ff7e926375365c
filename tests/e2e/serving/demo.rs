//! The demo does what it prints.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use toolgate_tests::sign_in::{LOOPBACK_REDIRECT, Tokens, form_of, query_value};
use toolgate_tests::{Reply, Rpc, TIMEOUT, assert_has, binary, http_client, merged, run_peer};

use super::support::set;

/// The example of RFC 7636.
const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";

struct Demo {
    guide: Vec<String>,
    http: reqwest::Client,
    _process: Child,
    /// A demo that is killed cannot remove its own files.
    folder: tempfile::TempDir,
}

impl Demo {
    async fn start() -> Self {
        let (mut command, folder) = (Command::new(binary()), tempfile::tempdir().unwrap());
        command
            .args(["demo", "--port", "0"])
            .env("TMPDIR", folder.path())
            .current_dir(folder.path())
            .kill_on_drop(true);
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (mut lines, mut guide) = (BufReader::new(process.stdout.take().unwrap()).lines(), Vec::<String>::new());
        while guide.last().is_none_or(|line| line != "The audit log follows.") {
            let line = tokio::time::timeout(TIMEOUT, lines.next_line()).await.unwrap().unwrap();
            guide.push(line.expect("the demo ended").to_owned());
        }
        let http = http_client().redirect(reqwest::redirect::Policy::none()).build().unwrap();
        Self { guide, http, _process: process, folder }
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.guide.iter().flat_map(|line| line.split(' '))
    }

    fn url(&self, server: &str) -> &str {
        self.words().find(|word| word.ends_with(&format!("/server/{server}"))).unwrap()
    }

    fn base(&self) -> &str {
        self.url("orders").strip_suffix("/server/orders").unwrap()
    }

    /// A request to a server that the guide names, with a key that it names.
    fn rpc(&self, server: &str, key: &str, method: &str, params: Value) -> Rpc {
        let key = self.words().find_map(|word| word.strip_prefix(key)?.strip_prefix('=')).unwrap();
        Rpc::new(&self.http, self.url(server), method, params).token(key)
    }

    async fn get(&self, url: &str, cookie: &str) -> Reply {
        Reply::read(self.http.get(url).header("cookie", cookie).send().await.unwrap()).await
    }

    async fn post(&self, url: &str, cookie: &str, form: Value) -> Reply {
        let request = self.http.post(url).header("content-type", "application/x-www-form-urlencoded");
        Reply::read(request.header("cookie", cookie).body(form_of(&form)).send().await.unwrap()).await
    }

    /// Goes as far as the provider's page.
    async fn begin_sign_in(&self) -> SignIn {
        let base = self.base();
        let registration = self.http.post(format!("{base}/register"));
        let registration = registration.body(json!({"redirect_uris": [LOOPBACK_REDIRECT]}).to_string());
        let client = json!({
            "client_id": Reply::read(registration.send().await.unwrap()).await.message()["client_id"],
            "redirect_uri": LOOPBACK_REDIRECT,
            "resource": self.url("orders"),
        });
        let query = json!({"response_type": "code", "code_challenge": CHALLENGE, "code_challenge_method": "S256"});
        let consent = self.get(&format!("{base}/authorize?{}", form_of(&merged(client.clone(), query))), "").await;
        let cookie = consent.header("set-cookie").split(';').next().unwrap().to_owned();
        let request = consent.body.split_once(r#"name="request" value=""#).unwrap().1.split('"').next();
        let allowed =
            self.post(&format!("{base}/authorize"), &cookie, json!({"request": request, "decision": "allow"})).await;
        let provider_page = allowed.header("location").to_owned();
        SignIn { client, cookie, provider_page }
    }

    /// Returns the tokens of the first refresh.
    async fn sign_in(&self, user: &str) -> Tokens {
        let SignIn { client, cookie, provider_page } = self.begin_sign_in().await;
        assert_has(&self.get(&provider_page, "").await.body, &format!(r#"value="{user}""#));
        let picked = self.post(&provider_page, "", json!({"user": user})).await;
        let code = query_value(self.get(picked.header("location"), &cookie).await.header("location"), "code");
        let url = format!("{}/token", self.base());
        let grant = json!({"grant_type": "authorization_code", "code": code, "code_verifier": VERIFIER});
        let first = Tokens::of(&self.post(&url, "", merged(client.clone(), grant)).await);
        let grant = json!({"grant_type": "refresh_token", "refresh_token": first.refresh});
        Tokens::of(&self.post(&url, "", merged(client, grant)).await)
    }
}

struct SignIn {
    client: Value,
    cookie: String,
    provider_page: String,
}

#[tokio::test]
async fn its_guide_fits_one_screen_and_its_files_one_folder() {
    let demo = Demo::start().await;
    let folder = demo.folder.path();
    let is_narrow = |line: &String| line.replace(folder.to_str().unwrap(), "/tmp").len() <= 100;
    assert!(demo.guide.len() <= 24 && demo.guide.iter().all(is_narrow), "{:#?}", demo.guide);

    let made: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(made.len() == 1 && made[0].join("toolgate.db").exists(), "{made:?}");
}

#[tokio::test]
#[ignore = "needs curl"]
async fn its_shell_lines_give_a_redaction_two_refusals_and_a_request_for_approval() {
    let demo = Demo::start().await;
    let lines = demo.guide.iter().skip_while(|line| !line.contains("into a shell")).skip(1);
    let script: Vec<_> = lines.take_while(|line| !line.is_empty()).cloned().collect();
    let output = Command::new("sh").args(["-c", &script.join("\n")]).env("no_proxy", "*").output().await.unwrap();
    let output = String::from_utf8(output.stdout).unwrap();
    let [orders, write_as_reader, cross_tenant, refund] = output.lines().collect::<Vec<_>>()[..] else {
        panic!("{output}")
    };

    assert!(orders.contains("Anvil") && !orders.contains("Hammock"), "{orders}");
    assert_has(orders, "Giant magnet for [redacted]");
    assert_has(refund, "/approvals/");
    assert_has(write_as_reader, "orders:write");
    assert_has(cross_tenant, "not meant for this server");
}

#[tokio::test]
async fn its_keys_have_their_users_scopes_and_open_one_server() {
    let demo = Demo::start().await;
    let call = |key, name| demo.rpc("acme", key, "tools/call", json!({"name": name}));
    assert_has(&call("ACME_READER", "listOrders").await.success(), "Anvil");
    assert_eq!(call("ACME_READER", "createOrder").await.status, 403);
    assert_eq!(call("GLOBEX_READER", "listOrders").await.status, 401);
}

#[tokio::test]
async fn at_one_url_each_user_who_signs_in_has_their_own_tools_and_orders() {
    let demo = Demo::start().await;
    for (user, tools, own, foreign) in [
        ("acme-writer", 5, "Anvil", "Hammock"),
        ("acme-reader", 2, "Anvil", "Hammock"),
        ("globex-reader", 2, "Hammock", "Anvil"),
    ] {
        let token = demo.sign_in(user).await.access;
        let rpc = |method, params| Rpc::new(&demo.http, demo.url("orders"), method, params).token(&token);
        assert_eq!(rpc("tools/list", json!({})).await.tool_names().len(), tools, "{user}");
        let orders = rpc("tools/call", json!({"name": "listOrders"})).await.success();
        assert!(orders.contains(own) && !orders.contains(foreign), "{user}: {orders}");
    }
}

#[tokio::test]
async fn its_provider_gives_a_code_only_to_the_gateway_and_redeems_it_once_with_its_verifier() {
    let demo = Demo::start().await;
    let page = demo.begin_sign_in().await.provider_page;
    let user = json!({"user": "acme-reader"});
    assert_eq!(demo.post(&page.replace("callback", "other"), "", user.clone()).await.status, 400);
    assert_eq!(demo.post(&page, "", json!({"user": "nobody"})).await.status, 400);

    let page = page.replace(&query_value(&page, "code_challenge").unwrap(), CHALLENGE);
    let token_url = format!("{}/token", page.split_once("/authorize").unwrap().0);
    let files = demo.folder.path().read_dir().unwrap().next().unwrap().unwrap().path();
    let new_grant = async || {
        json!({
            "grant_type": "authorization_code",
            "client_id": "toolgate",
            "client_secret": std::fs::read_to_string(files.join("client-secret")).unwrap(),
            "redirect_uri": query_value(&page, "redirect_uri"),
            "code": query_value(demo.post(&page, "", user.clone()).await.header("location"), "code"),
            "code_verifier": VERIFIER,
        })
    };
    for (change, error) in [
        (json!({"client_secret": "wrong"}), "invalid_client"),
        (json!({"code_verifier": CHALLENGE}), "invalid_grant"),
        (json!({"grant_type": "refresh_token", "refresh_token": "made-up"}), "invalid_grant"),
    ] {
        assert_has(&demo.post(&token_url, "", merged(new_grant().await, change)).await.body, error);
    }
    let grant = new_grant().await;
    assert_eq!(demo.post(&token_url, "", grant.clone()).await.status, 200);
    assert_has(&demo.post(&token_url, "", grant).await.body, "invalid_grant");
}

#[tokio::test]
#[ignore = "needs node and chromium"]
async fn with_console_auth_its_users_sign_in_to_the_console_and_stay_signed_in() {
    let demo = Demo::start().await;
    let url = demo.guide.iter().find_map(|line| line.strip_suffix("the console")).unwrap().trim();
    let config = demo.words().find(|word| word.ends_with("toolgate.yaml")).unwrap();
    let text = std::fs::read_to_string(config).unwrap();
    let next = format!("{config}.next");
    let writers = "{auth: {issuers: [demo], claims: {role: writer}}}";
    std::fs::write(&next, format!("{text}console: {writers}\nmanagement: {writers}\n")).unwrap();
    std::fs::rename(next, config).unwrap();
    let servers = format!("{url}api/servers");
    toolgate_tests::eventually("the console wants a token", async || demo.get(&servers, "").await.status == 401).await;

    let provider_page = demo.begin_sign_in().await.provider_page;
    let provider = provider_page.split_once("/authorize").unwrap().0;
    let job = json!({"url": url.trim_end_matches('/'), "sites": [demo.base(), provider]});
    run_peer("console/sign-in.ts", &job).await;
    run_peer("console/manage/sign-in.ts", &job).await;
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
    assert_has(&refund(501).await.failure(), "/approvals/");
    assert_has(&refund(121).await.failure(), "HTTP 409");
    refund(120).await.success();
    assert_eq!(acme("getOrder", json!({"id": id})).await.result()["structuredContent"]["status"], "refunded");

    assert_eq!(globex("tools/list", json!({})).await.tool_names(), set(&["globex_getOrder", "globex_listOrders"]));
    assert_has(&globex("tools/call", call("globex_getOrder", json!({"id": id}))).await.failure(), "HTTP 404");
}

#[tokio::test]
async fn its_manager_approves_a_large_refund() {
    let demo = Demo::start().await;
    let params = json!({"name": "refundOrder", "arguments": {"id": 2, "body": {"amount": 600}}});
    let refund = || demo.rpc("acme", "ACME_WRITER", "tools/call", params.clone());
    let waiting = refund().await.failure();
    let link = waiting.split_whitespace().find(|word| word.contains("/approvals/")).unwrap().trim_end_matches('.');
    let cookie_of = |reply: &Reply| reply.header("set-cookie").split(';').next().unwrap().to_owned();

    let opened = demo.get(link, "").await;
    let picked = demo.post(opened.header("location"), "", json!({"user": "acme-manager"})).await;
    let signed_in = demo.get(picked.header("location"), &cookie_of(&opened)).await;
    let cookies = format!("{}; {}", cookie_of(&opened), cookie_of(&signed_in));
    let page = demo.get(link, &cookies).await.body;
    let form = page.split_once(r#""hidden" name="form" value=""#).unwrap().1.split('"').next();
    demo.post(link, &cookies, json!({"form": form, "decision": "allow"})).await;
    assert_eq!(refund().await.result()["structuredContent"]["refunded"], 600.0);
}

#[tokio::test]
async fn it_prints_the_address_of_its_console() {
    let demo = Demo::start().await;
    let url = demo.guide.iter().find_map(|line| line.strip_suffix("the console")).unwrap().trim();
    let page = Reply::read(demo.http.get(url).send().await.unwrap()).await;
    assert!(page.status == 200 && page.body.contains("<title>toolgate</title>"), "{page:?}");
}
