//! A scripted MCP server of either era.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolgate_tests::{Answer, LEGACY, MODERN, MockApi, Seen, merged};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Era {
    Modern,
    /// With a session.
    Legacy,
    Sessionless,
    /// Modern, and legacy with a session.
    Both,
}

type Script = Box<dyn FnMut(&Seen) -> Answer + Send>;

struct State {
    era: Era,
    session: u32,
    /// By JSON-RPC method, or by the verb of a request without a body. The latest counts.
    scripts: Vec<(&'static str, Script)>,
    seen: Vec<Seen>,
}

/// Until told otherwise it has the tools `echo` and `wipe`, which answer with their arguments.
pub struct MockMcp {
    api: MockApi,
    state: Arc<Mutex<State>>,
}

impl MockMcp {
    pub async fn start(era: Era) -> Self {
        let state = Arc::new(Mutex::new(State { era, session: 1, scripts: Vec::new(), seen: Vec::new() }));
        let (api, shared) = (MockApi::start().await, state.clone());
        api.answer_with(move |seen| shared.lock().unwrap().answer(seen));
        Self { api, state }
    }

    pub fn source(&self, changes: Value) -> Value {
        merged(json!({"mcp": self.api.url}), changes)
    }

    pub fn on(&self, method: &'static str, script: impl FnMut(&Seen) -> Answer + Send + 'static) {
        self.state.lock().unwrap().scripts.push((method, Box::new(script)));
    }

    pub fn gives(&self, method: &'static str, value: Value) {
        self.on(method, move |seen| result(seen, value.clone()));
    }

    /// Forgets its session.
    pub fn restart_as(&self, era: Era) {
        let mut state = self.state.lock().unwrap();
        (state.era, state.session) = (era, state.session + 1);
    }

    /// The requests of this method that it took, since this was last called for it.
    pub fn take(&self, method: &str) -> Vec<Seen> {
        self.state.lock().unwrap().seen.extract_if(.., |seen| method_of(seen) == method).collect()
    }

    #[track_caller]
    pub fn take_one(&self, method: &str) -> Seen {
        let mut seen = self.take(method);
        assert_eq!(seen.len(), 1, "{seen:?}");
        seen.remove(0)
    }

    pub fn has_seen(&self, method: &str) -> bool {
        self.state.lock().unwrap().seen.iter().any(|seen| method_of(seen) == method)
    }

    /// Every request so far, refused or not, as text.
    pub fn transcript(&self) -> String {
        format!("{:?}", self.api.take())
    }
}

impl State {
    fn answer(&mut self, seen: &Seen) -> Answer {
        let (method, session) = (method_of(seen), self.session.to_string());
        let is_modern = seen.header("mcp-protocol-version") == Some(MODERN);
        let era = match self.era {
            Era::Both if is_modern => Era::Modern,
            Era::Both => Era::Legacy,
            era => era,
        };
        if is_modern != (era == Era::Modern) {
            let error = json!({"code": -32000, "message": "Unsupported protocol version"});
            return Answer::json(json!({"jsonrpc": "2.0", "id": null, "error": error})).status(400);
        } else if era == Era::Legacy && method != "initialize" && seen.header("mcp-session-id") != Some(&session) {
            return Answer::empty(404);
        }
        self.seen.push(seen.clone());
        if let Some((_, script)) = self.scripts.iter_mut().rfind(|(own, _)| *own == method) {
            return script(seen);
        }
        let capabilities = json!({"tools": {}, "prompts": {}, "resources": {"subscribe": true}, "completions": {}});
        match &*method {
            "server/discover" => result(seen, json!({"supportedVersions": [MODERN], "capabilities": capabilities})),
            "initialize" => {
                let answer = result(seen, json!({"protocolVersion": LEGACY, "capabilities": capabilities}));
                if era == Era::Legacy { answer.header("mcp-session-id", &session) } else { answer }
            }
            "tools/list" => result(seen, listing(&["echo", "wipe"])),
            "tools/call" => result(seen, said(&params(seen)["arguments"].to_string())),
            "GET" | "DELETE" => Answer::empty(405),
            _ if method == "response" || method.starts_with("notifications/") => Answer::empty(202),
            _ => error(seen, -32601, "No such method"),
        }
    }
}

fn method_of(seen: &Seen) -> String {
    if seen.body.is_empty() { seen.method.clone() } else { seen.json()["method"].as_str().unwrap_or("response").into() }
}

pub fn params(seen: &Seen) -> Value {
    seen.json()["params"].take()
}

pub fn listing(names: &[&str]) -> Value {
    let properties = json!({"text": {"type": "string"}, "tenant": {"type": "string"}});
    let tool = |name| json!({"name": name, "inputSchema": {"type": "object", "properties": properties}});
    json!({"tools": names.iter().map(tool).collect::<Value>()})
}

pub fn said(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

pub fn response(seen: &Seen, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": seen.json()["id"], "result": result})
}

pub fn result(seen: &Seen, result: Value) -> Answer {
    Answer::json(response(seen, result))
}

pub fn error(seen: &Seen, code: i64, message: &str) -> Answer {
    Answer::json(json!({"jsonrpc": "2.0", "id": seen.json()["id"], "error": {"code": code, "message": message}}))
}

pub fn notification(kind: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": format!("notifications/{kind}"), "params": params})
}

pub fn stream(messages: &[Value]) -> Answer {
    let events: Vec<_> = messages.iter().map(|message| format!("data: {message}\n\n")).collect();
    Answer::bytes("text/event-stream", events.concat())
}
