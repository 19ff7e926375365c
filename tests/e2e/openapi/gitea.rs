//! A real Gitea, driven through the Swagger 2.0 spec that it serves.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use toolgate_tests::{GiteaServer, World, assert_has};

use super::portable;

/// An anonymous server that acts as the user `tester`.
pub async fn server(gitea: &GiteaServer, world: &World) -> Value {
    gitea.create_user("tester").await;
    world.write("token", gitea.create_token("tester", "all").await);
    world.open_server(json!({
        "openapi": format!("{}/swagger.v1.json", gitea.url),
        "base_url": format!("{}/api/v1", gitea.url),
        "credential": {"bearer": {"file": "token"}},
    }))
}

#[tokio::test]
#[ignore = "needs gitea"]
async fn a_model_can_work_in_gitea() {
    let (gitea, world) = (GiteaServer::running("").await, World::new().await);
    let gateway = world.gateway(json!({"s": server(&gitea, &world).await})).await;
    portable::check_tools(gateway.list("s").await.result()["tools"].as_array().unwrap());
    let in_repository = |tool: &str, arguments: Value| {
        gateway.call("s", tool, toolgate_tests::merged(json!({"owner": "tester", "repo": "boats"}), arguments))
    };

    let created = gateway.call("s", "createCurrentUserRepo", json!({"body": {"name": "boats"}})).await;
    assert_eq!(created.result()["structuredContent"]["full_name"], "tester/boats", "{created:?}");
    for title in ["Fuite à bâbord", "Lost oar", "Torn sail"] {
        in_repository("issueCreateIssue", json!({"body": {"title": title}})).await.success();
    }

    let content = b"\0\xff\r\n--not text";
    let file = format!("data:application/zip;name=hull.zip;base64,{}", BASE64_STANDARD.encode(content));
    let uploaded = in_repository("issueCreateIssueAttachment", json!({"index": 1, "body": {"attachment": file}})).await;
    let attachment = &uploaded.result()["structuredContent"];
    assert_eq!(attachment["name"], "hull.zip", "{uploaded:?}");
    let download = gateway.http.get(attachment["browser_download_url"].as_str().unwrap()).send().await.unwrap();
    assert_eq!(download.bytes().await.unwrap(), &content[..]);

    let mut titles = Vec::new();
    for (page, link) in [(1, "rel=\"next\""), (2, "rel=\"prev\"")] {
        let listed = in_repository("issueListIssues", json!({"limit": 2, "page": page})).await;
        assert_has(&listed.success(), link);
        assert_has(&listed.success(), "x-total-count: 3");
        let issues: Value = serde_json::from_str(listed.result()["content"][0]["text"].as_str().unwrap()).unwrap();
        titles.extend(issues.as_array().unwrap().iter().map(|issue| issue["title"].as_str().unwrap().to_owned()));
    }
    titles.sort();
    assert_eq!(titles, ["Fuite à bâbord", "Lost oar", "Torn sail"]);

    assert_has(&in_repository("issueGetIssue", json!({"index": 99})).await.failure(), "HTTP 404 Not Found\n{");
}
