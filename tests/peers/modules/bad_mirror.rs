//! The gateway with a module `sample`, whose tool asks for a mirror header that HTTP does not allow.

use std::sync::Arc;

use serde_json::json;
use toolgate::Toolgate;
use toolgate::handlers::{BoxFuture, Call, Handler, Interruption, Tool, ToolResult, ToolSet};

struct BadMirror;

impl Handler for BadMirror {
    fn tools(&self) -> Arc<ToolSet> {
        let input = json!({"type": "object", "properties": {"zone": {"type": "string", "x-mcp-header": "Two Words"}}});
        Arc::new(ToolSet::new(vec![Tool::new("route", "Routes by zone.", &input)]))
    }

    fn call<'a>(&'a self, _: Call<'a>) -> BoxFuture<'a, Result<ToolResult, Interruption>> {
        unreachable!("its server does not load")
    }
}

fn main() -> std::process::ExitCode {
    Toolgate::new().module("sample", BadMirror).main()
}
