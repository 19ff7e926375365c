//! What a task on a real Gitea costs a model in search mode.

use serde_json::{Value, json};
use toolgate_tests::{GiteaServer, World, assert_has, merged};

use super::gitea::server;

const MAX_TOKENS: usize = 3000;
/// This is under what `o200k_base` and `cl100k_base` give for these texts, as docs/reference/catalogues.md records.
const BYTES_PER_TOKEN: f64 = 3.8;

#[tokio::test]
#[ignore = "needs gitea"]
async fn finding_describing_and_listing_thirty_titles_takes_under_3000_tokens() {
    let (gitea, world) = (GiteaServer::running("").await, World::new().await);
    let gateway = world.gateway(json!({"s": merged(server(&gitea, &world).await, json!({"listing": "search"}))})).await;
    let repository = json!({"owner": "tester", "repo": "boats"});
    gateway.call("s", "createCurrentUserRepo", json!({"body": {"name": "boats"}})).await.success();
    let titles: Vec<String> = (1..=30).map(|n| format!("The bilge pump of boat {n} fails in heavy rain")).collect();
    for title in &titles {
        let issue = json!({"body": {"title": title, "body": "It stops after a minute."}});
        gateway.call("s", "issueCreateIssue", merged(repository.clone(), issue)).await.success();
    }

    // All that the model reads and writes, with each result once.
    let discovered = gateway.rpc("s", "server/discover", json!({})).await.result();
    let listing = gateway.list("s").await.result()["tools"].to_string();
    let mut texts = vec![discovered["instructions"].as_str().unwrap().to_owned(), listing];
    let mut step = async |tool: &str, arguments: Value| {
        let result = gateway.call("s", tool, arguments.clone()).await.success();
        texts.push(format!("{tool} {arguments}\n{result}"));
        result
    };
    let name = "issueListIssues";
    assert_has(&step("search_tools", json!({"query": "list issues"})).await, name);
    assert_has(&step("describe_tool", json!({"name": name})).await, " title,");
    let arguments = merged(repository, json!({"limit": 30}));
    let page = step("call_read_tool", json!({"name": name, "arguments": arguments, "_fields": ["title"]})).await;
    titles.iter().for_each(|title| assert_has(&page, title));

    let whole_page = gateway.call("s", name, arguments).await.success();
    println!("{}", json!({"texts": texts, "whole_page": whole_page}));
    let tokens = texts.concat().len() as f64 / BYTES_PER_TOKEN;
    assert!(tokens <= MAX_TOKENS as f64, "about {tokens:.0} tokens");
}
