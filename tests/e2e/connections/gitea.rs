//! The manual's recipe for Gitea, with a real Gitea, a real provider, Chromium and the official TypeScript client.

use serde_json::{Value, json};
use toolgate_tests::sign_in::RealProvider;
use toolgate_tests::{Gateway, GiteaServer, Reply, World, free_port, http_client, merged, run_peer};

const GUIDE: &str = include_str!("../../../docs/guides/own-accounts.md");
const TOKEN_SECONDS: u64 = 6;

struct Company {
    gateway: Gateway,
    gitea: GiteaServer,
    _provider: RealProvider,
    _world: World,
}

impl Company {
    /// Gitea's refresh tokens work only once. Its user `owner` has the public repository `boats`.
    async fn start() -> Self {
        let oauth =
            format!("[oauth2]\nACCESS_TOKEN_EXPIRATION_TIME = {TOKEN_SECONDS}\nINVALIDATE_REFRESH_TOKENS = true\n");
        let listen = format!("127.0.0.1:{}", free_port());
        let (gitea, provider, world) =
            tokio::join!(GiteaServer::running(&oauth), RealProvider::start(&listen), World::new());
        gitea.create_user("owner").await;
        as_owner(&gitea, "user/repos", Some(json!({"name": "boats"}))).await;

        let recipe = GUIDE.split_once("```yaml\n").unwrap().1;
        let recipe = recipe.split_once("```").unwrap().0.replace("https://git.example.com", &gitea.url);
        let recipe = recipe.replace("https://login.example.com", &provider.url);
        let config = |client_id: &str| {
            merged(serde_saphyr::from_str(&recipe.replace("CLIENT_ID", client_id)).unwrap(), json!({"listen": listen}))
        };
        let notes = world.run(&config("unknown"), "check", &["--no-secrets"]).await.success();
        let redirect_uri = notes.split_whitespace().find(|word| word.contains("/connections/callback/")).unwrap();
        let application = json!({"name": "toolgate", "redirect_uris": [redirect_uri], "confidential_client": true});
        let application = as_owner(&gitea, "user/applications/oauth2", Some(application)).await;

        let secrets = [("LOGIN_SECRET", "secret"), ("GITEA_SECRET", application["client_secret"].as_str().unwrap())];
        let gateway =
            Gateway::start(world.folder(), config(application["client_id"].as_str().unwrap()), &secrets).await;
        Self { gateway, gitea, _provider: provider, _world: world }
    }

    /// `person` creates an issue with each title, and connects when asked. Returns how each link came.
    async fn create_issues(&self, person: &str, server: &str, titles: &[&str], job: Value) -> Value {
        let issue = |title| json!({"owner": "owner", "repo": "boats", "body": {"title": title}});
        let given = json!({
            "url": self.gateway.url(server),
            "person": person,
            "issues": Vec::from_iter(titles.iter().map(issue)),
            "secondsBetween": TOKEN_SECONDS + 1,
        });
        run_peer("connections/gitea.ts", &merged(given, job)).await
    }

    /// The author of each issue by its title, as Gitea has it.
    async fn authors(&self) -> Value {
        let issues = as_owner(&self.gitea, "repos/owner/boats/issues", None).await;
        let entry = |issue: &Value| (issue["title"].as_str().unwrap().to_owned(), issue["user"]["login"].clone());
        issues.as_array().unwrap().iter().map(entry).collect()
    }
}

/// A POST to Gitea's API with a `body`, and otherwise a GET.
async fn as_owner(gitea: &GiteaServer, path: &str, body: Option<Value>) -> Value {
    let (http, url) = (http_client().build().unwrap(), format!("{}/api/v1/{path}", gitea.url));
    let request = match body {
        Some(body) => http.post(url).header("content-type", "application/json").body(body.to_string()),
        None => http.get(url),
    };
    let reply = Reply::read(request.basic_auth("owner", Some(GiteaServer::PASSWORD)).send().await.unwrap()).await;
    assert!(reply.status < 300, "{reply:?}");
    reply.message()
}

#[tokio::test]
#[ignore = "needs gitea, node and chromium"]
async fn two_people_connect_by_oauth_and_by_pasting_and_gitea_names_each_as_the_author() {
    let company = Company::start().await;
    company.gitea.create_user("ann").await;
    company.gitea.create_user("bob").await;
    let token = company.gitea.create_token("bob", "write:issue").await;

    // Ann's token expires between her issues. The third needs the refresh token that came for the second.
    let ann = json!({"era": "modern", "opensLinks": true, "account": {"password": GiteaServer::PASSWORD}});
    let bob = json!({"era": "legacy", "opensLinks": false, "account": {"token": token}});
    let links = tokio::join!(
        company.create_issues("ann", "gitea", &["Leak", "Lost oar", "Torn sail"], ann),
        company.create_issues("bob", "gitea-by-token", &["Rust"], bob),
    );

    assert_eq!(links, (json!(["elicitation"]), json!(["text"])));
    assert_eq!(company.authors().await, json!({"Leak": "ann", "Lost oar": "ann", "Torn sail": "ann", "Rust": "bob"}));
}

#[tokio::test]
#[ignore = "needs gitea, node and chromium"]
async fn an_older_client_with_a_session_opens_the_link_from_the_error() {
    let company = Company::start().await;
    company.gitea.create_user("ann").await;
    let ann = json!({"era": "legacy", "opensLinks": true, "account": {"password": GiteaServer::PASSWORD}});

    assert_eq!(company.create_issues("ann", "gitea", &["Leak"], ann).await, json!(["error"]));
    assert_eq!(company.authors().await, json!({"Leak": "ann"}));
}
