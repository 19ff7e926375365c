//! What each feature costs the gateway's process: `cargo bench --bench gateway [FILTER...]`. It needs Linux.
//!
//! `docs/development/benchmarks.md` describes the method and holds the tables that this prints.

mod accounts;
mod calls;
mod catalogues;
mod commands;
mod comparison;
mod connections;
mod engine;
mod fastmcp;
mod load;
mod neighbours;
mod nginx;
mod noise;
mod noisy_tenant;
mod plan;
mod process;
mod reload;
mod report;
mod serving;
mod sign_in;
mod specs;
mod startup;
mod stdio;
mod stored_tenants;
mod tasks;
mod tenants;
mod wrk;

use std::process::ExitCode;

// The clients and the mock API share one thread, which leaves the gateway a core of its own.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    // `cargo test --all-targets` starts this too, but without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    let filters = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    let mut report = report::Report::new(filters);
    comparison::table(&mut report).await;
    serving::table(&mut report, "Calls", calls::CALLS).await;
    report.row("Read over stdio, one at a time", stdio::read()).await;
    report.row("FastMCP on the same read", fastmcp::read()).await;
    serving::table(&mut report, "Bodies", calls::BODIES).await;
    serving::table(&mut report, "Tokens and rules", calls::RULES).await;
    serving::table(&mut report, "Credentials", calls::CREDENTIALS).await;
    sign_in::table(&mut report).await;
    accounts::table(&mut report).await;
    serving::table(&mut report, "Many tools and tenants", catalogues::CALLS).await;
    serving::table(&mut report, "Listings and search", catalogues::LISTINGS).await;
    serving::table(&mut report, "The admin listener", catalogues::ADMIN).await;
    startup::table(&mut report).await;
    stored_tenants::table(&mut report).await;
    reload::table(&mut report).await;
    connections::table(&mut report).await;
    tasks::table(&mut report).await;
    neighbours::table(&mut report).await;
    commands::table(&mut report).await;
    report.finish()
}
