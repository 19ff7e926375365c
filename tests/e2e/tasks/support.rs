//! A client that takes tasks.

use std::time::Duration;

use serde_json::{Value, json};
use toolgate_tests::{Answer, Gateway, Rpc, World, eventually, merged, refund};

pub const EXTENSION: &str = "io.modelcontextprotocol/tasks";
pub const UNKNOWN_TASK: (u16, i64) = (200, -32602);

/// The one server `a`, whose calls soon become tasks.
pub fn servers(world: &World, changes: Value) -> Value {
    let source = world.source(json!({"timeout": "10m"}));
    json!({"a": world.server(merged(json!({"task_after": "100ms", "sources": [source]}), changes))})
}

pub fn slowly(reply: Value) -> Answer {
    Answer::json(reply).after(Duration::from_secs(3))
}

pub struct Client<'a> {
    gateway: &'a Gateway,
    token: String,
}

impl<'a> Client<'a> {
    pub fn new(world: &World, gateway: &'a Gateway, claims: Value) -> Self {
        Self { gateway, token: world.token("a", merged(json!({"sub": "ann"}), claims)) }
    }

    pub fn rpc(&self, method: &str, params: Value) -> Rpc {
        let capabilities = json!({"extensions": {EXTENSION: {}}, "elicitation": {}});
        self.gateway.rpc("a", method, params).token(&self.token).capabilities(capabilities)
    }

    pub fn refund(&self) -> Rpc {
        self.rpc("tools/call", json!({"name": "refundOrder", "arguments": refund(900)}))
    }

    /// The id of the task that a refund becomes.
    pub async fn start(&self) -> String {
        let task = self.refund().await.result();
        assert_eq!((&task["resultType"], &task["status"]), (&json!("task"), &json!("working")), "{task}");
        task["taskId"].as_str().unwrap().to_owned()
    }

    pub fn about(&self, method: &str, id: &str) -> Rpc {
        self.rpc(method, json!({"taskId": id})).header("mcp-name", id)
    }

    pub async fn get(&self, id: &str) -> Value {
        self.about("tasks/get", id).await.result()
    }

    /// The task, once it is no longer working.
    pub async fn settled(&self, id: &str) -> Value {
        eventually("the task is no longer working", async || self.get(id).await["status"] != "working").await;
        self.get(id).await
    }

    /// The text of the error result with which the task completes.
    pub async fn refusal(&self, id: &str) -> String {
        let task = self.settled(id).await;
        assert_eq!((&task["status"], &task["result"]["isError"]), (&json!("completed"), &json!(true)), "{task}");
        task["result"]["content"][0]["text"].as_str().unwrap().to_owned()
    }
}
