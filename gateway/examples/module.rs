//! Typed Rust functions as tools, with the whole gateway around them.
//!
//! `cargo run --example module -- call --config gateway/examples/module.yaml add '{"a": 2, "b": 3}'`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolgate::{Context, Module, Toolgate};

#[derive(Deserialize, JsonSchema)]
struct Terms {
    /// The first term.
    a: i64,
    /// The second term.
    b: i64,
}

#[derive(Serialize, JsonSchema)]
struct Sum {
    sum: i64,
}

#[derive(Deserialize, JsonSchema)]
struct Nothing {}

async fn add(Terms { a, b }: Terms, _: Context) -> Result<Sum, &'static str> {
    a.checked_add(b).map(|sum| Sum { sum }).ok_or("The sum is too large.")
}

async fn whoami(_: Nothing, context: Context) -> Result<String, &'static str> {
    let caller = context.caller().ok_or("This server is anonymous.")?;
    Ok(format!("{} on {}", caller.subject, context.server()))
}

fn main() -> std::process::ExitCode {
    let sample = Module::new()
        .tool("add", "Adds two whole numbers.", add)
        .read_only()
        .tool("whoami", "Says who is calling.", whoami)
        .read_only();
    Toolgate::new().module("sample", sample).main()
}
