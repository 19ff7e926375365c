//! A server on the official TypeScript SDK that demands OAuth, with no client id configured.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use toolgate_tests::{Reply, assert_has, peer};

use super::mcp_support::{CONNECT_TOOL, People};

#[tokio::test]
#[ignore = "needs node"]
async fn two_people_connect_and_each_has_their_own_session_and_lists() {
    let mut process = peer("connections/sdk_upstream.ts").stdout(Stdio::piped()).spawn().unwrap();
    let url = BufReader::new(process.stdout.as_mut().unwrap()).lines().next_line().await.unwrap().unwrap();
    let origin = url.trim_end_matches("/mcp");
    let people = People::new(&[origin]).await;
    let gateway = people.in_front_of(&url, json!({})).await;
    let list = async |person, method: &str| -> Value {
        gateway.rpc("a", method, json!({})).token(&people.token_of(person)).await.result()
    };

    for person in ["ann", "bob"] {
        assert_eq!(people.tools(&gateway, person).await, CONNECT_TOOL);
        assert_eq!(list(person, "prompts/list").await["prompts"], json!([]));
        people.connect(&gateway, person).await;
    }
    gateway.http.post(format!("{origin}/expire")).send().await.unwrap();
    for person in ["ann", "bob"] {
        assert_eq!(people.tools(&gateway, person).await, format!("only_{person} whoami"));
        assert_eq!(
            people.call(&gateway, person, "whoami").await.success(),
            format!("{person} in the session of {person}")
        );
        assert_eq!(list(person, "prompts/list").await["prompts"][0]["name"], format!("prompt_of_{person}"));
        assert_eq!(list(person, "resources/list").await["resources"][0]["uri"], format!("notes://{person}"));
    }

    assert_has(&people.disconnect(&gateway, "ann").await, "has revoked");
    let counts = Reply::read(gateway.http.get(format!("{origin}/counts")).send().await.unwrap()).await;
    assert_eq!(counts.message(), json!({"clients": 1, "grants": 1}));
}
