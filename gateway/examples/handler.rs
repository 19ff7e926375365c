//! A handler of your own, for tools that are known only when the program starts.
//!
//! `cargo run --example handler -- call --config gateway/examples/handler.yaml to_miles '{"kilometres": 42.195}'`

use std::sync::Arc;

use serde_json::json;
use toolgate::Toolgate;
use toolgate::handlers::{BoxFuture, Call, Handler, Interruption, Tool, ToolResult, ToolSet};

struct Units {
    tools: Arc<ToolSet>,
    /// In the order of the tools.
    metres: Vec<f64>,
}

impl Units {
    fn new(units: &[(&str, f64)]) -> Self {
        let input =
            json!({"type": "object", "properties": {"kilometres": {"type": "number"}}, "required": ["kilometres"]});
        let tool = |(unit, _): &(&str, f64)| {
            Tool::new(&format!("to_{unit}"), &format!("Converts kilometres to {unit}."), &input)
        };
        Self {
            tools: Arc::new(ToolSet::new(units.iter().map(tool).collect())),
            metres: units.iter().map(|it| it.1).collect(),
        }
    }
}

impl Handler for Units {
    fn tools(&self) -> Arc<ToolSet> {
        self.tools.clone()
    }

    fn call<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<ToolResult, Interruption>> {
        Box::pin(async move {
            // The gateway has checked the caller and validated the arguments.
            let kilometres = call.arguments.as_value()["kilometres"].as_f64().unwrap_or_default();
            Ok(ToolResult::text(format!("{:.2}", kilometres * 1000.0 / self.metres[call.tool.index])))
        })
    }
}

fn main() -> std::process::ExitCode {
    Toolgate::new().module("units", Units::new(&[("miles", 1609.344), ("furlongs", 201.168)])).main()
}
