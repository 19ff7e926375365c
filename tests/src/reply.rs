//! A reply that has been read whole, and what tests expect of it.

use std::collections::BTreeSet;

use http::HeaderMap;
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Reply {
    pub async fn read(response: reqwest::Response) -> Self {
        let status = response.status().as_u16();
        let headers = response.headers().clone();
        let body = String::from_utf8(response.bytes().await.unwrap().into()).unwrap();
        Self { status, headers, body }
    }

    /// A header's value, which is empty if the header is absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The JSON body, or the last event of a stream.
    #[track_caller]
    pub fn message(&self) -> Value {
        let mut text = self.body.as_str();
        if self.header("content-type") == "text/event-stream"
            && let Some(last_event) = self.body.lines().rev().find_map(|line| line.strip_prefix("data:"))
        {
            text = last_event;
        }
        serde_json::from_str(text).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    #[track_caller]
    pub fn result(&self) -> Value {
        let mut message = self.message();
        assert!(self.status == 200 && message.get("result").is_some(), "no result: {self:?}");
        message["result"].take()
    }

    /// The HTTP status and the JSON-RPC error's code.
    #[track_caller]
    pub fn error(&self) -> (u16, i64) {
        (self.status, self.message()["error"]["code"].as_i64().unwrap_or_else(|| panic!("no error: {self:?}")))
    }

    /// The text of a tool's result, which must be a success.
    #[track_caller]
    pub fn success(&self) -> String {
        let result = self.result();
        assert_ne!(result["isError"], true, "{result}");
        text_of(&result)
    }

    /// The text of a tool's result, which must have `isError`.
    #[track_caller]
    pub fn failure(&self) -> String {
        let result = self.result();
        assert_eq!(result["isError"], true, "{result}");
        text_of(&result)
    }

    #[track_caller]
    pub fn tool_names(&self) -> BTreeSet<String> {
        let result = self.result();
        let tools = result["tools"].as_array().unwrap();
        tools.iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
    }
}

/// The text blocks of a tool's result, each on its own line.
#[track_caller]
fn text_of(result: &Value) -> String {
    let blocks = result["content"].as_array().unwrap_or_else(|| panic!("no content: {result}"));
    blocks.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
}
