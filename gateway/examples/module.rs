//! Typed Rust functions as tools, with the whole gateway around them.
//!
//! `cargo run --example module -- call --config gateway/examples/module.yaml add '{"a": 2, "b": 3}'`

use std::convert::Infallible;
use std::time::Duration;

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
struct Rebuild {
    // Clients repeat this in the header `Mcp-Param-Region`, which a load balancer can route by.
    #[schemars(extend("x-mcp-header" = "Region"))]
    region: String,
    shards: u16,
}

async fn add(Terms { a, b }: Terms, _: Context) -> Result<Sum, &'static str> {
    a.checked_add(b).map(|sum| Sum { sum }).ok_or("The sum is too large.")
}

async fn whoami((): (), context: Context) -> Result<String, &'static str> {
    let caller = context.caller().ok_or("This server is anonymous.")?;
    Ok(format!("{} on {}", caller.subject, context.server()))
}

async fn rebuild(Rebuild { region, shards }: Rebuild, context: Context) -> Result<String, Infallible> {
    for done in 1..=shards {
        tokio::time::sleep(Duration::from_millis(10)).await;
        context.progress(done.into(), Some(shards.into())).await;
    }
    Ok(format!("Rebuilt {region}."))
}

fn main() -> std::process::ExitCode {
    let sample = Module::new()
        .tool("add", "Adds two whole numbers.", add)
        .read_only()
        .tool("whoami", "Says who is calling.", whoami)
        .read_only()
        .tool("rebuild", "Pretends to rebuild a region's index.", rebuild);
    Toolgate::new().module("sample", sample).main()
}
