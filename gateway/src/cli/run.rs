//! Running a command: its log, its runtime and its exit code.

use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;

use tokio::runtime::Runtime;
use tracing_subscriber::filter::LevelFilter;

use super::arguments::Command;
use super::inputs::Inputs;
use super::output::{CommandResult, printable, say};
use super::serve::{Serving, runtime};
use super::{call, check, demo, explain, lock, stdio, stored, test, tools};
use crate::config::{Config, ServerConfig};
use crate::load::{kubernetes, stop_children};
use crate::management;
use crate::telemetry::log;

/// How long a finished command waits for its blocking tasks. A read of standard input may never end.
const COMMAND_SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(50);
/// How long a gateway that has stopped waits for its remaining tasks.
const GATEWAY_SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Debug, thiserror::Error)]
#[error("--openapi serves without tokens, so only on loopback; write a configuration for anything else")]
struct NotLoopback;

/// Runs `command`, and prints its error if it has one.
pub fn run_and_report(command: Command) -> ExitCode {
    // Another crate in the process may bring a second provider, and rustls would then not choose between them.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    match run_with_log(command) {
        Ok(code) => code,
        Err(error) => {
            eprintln!("error: {}", printable(&error.to_string()));
            ExitCode::FAILURE
        }
    }
}

fn run_with_log(command: Command) -> CommandResult {
    let is_service = matches!(command, Command::Serve { .. } | Command::Stdio { .. });
    let level = match command {
        _ if is_service => LevelFilter::INFO,
        // These print every problem themselves.
        Command::Check(_) | Command::Test { .. } | Command::Explain(_) => LevelFilter::OFF,
        _ => LevelFilter::WARN,
    };
    let format = if is_service { log::Format::ByDestination } else { log::Format::Readable };
    // Dropping this flushes the log.
    let _log = log::start(level, format)?;
    run(command)
}

fn run(command: Command) -> CommandResult {
    match command {
        Command::Demo { port } => serve_demo(port),
        Command::Serve { inputs, listen } => serve(inputs, listen),
        Command::Stdio { target, identity } => block_on(stdio::run(target, identity)),
        Command::Check(arguments) => block_on(check::run(arguments)),
        Command::Tools(command) => block_on(tools::run(command)),
        Command::Call(command) => block_on(call::run(command)),
        Command::Explain(call) => block_on(explain::run(call)),
        Command::Test { inputs, file } => block_on(test::run(inputs, file)),
        Command::Lock(arguments) => block_on(lock::lock(arguments)),
        Command::Diff { lock, tests } => block_on(lock::diff(lock, tests)),
        Command::Keys(command) => block_on(stored::keys(command)),
        Command::Block(arguments) => block_on(stored::block(arguments)),
        Command::Unblock(arguments) => block_on(stored::unblock(arguments)),
        Command::Blocks(config) => block_on(stored::list_blocks(config)),
        Command::Schema { crd: true, .. } => print_crd(),
        Command::Schema { management: true, .. } => print_management_api(),
        Command::Schema { server: true, .. } => print_schema::<ServerConfig>(),
        Command::Schema { .. } => print_schema::<Config>(),
    }
}

/// Runs a command on one thread, and then stops the child processes that it started.
fn block_on(command: impl Future<Output = CommandResult>) -> CommandResult {
    let runtime = runtime(Some(1))?;
    let outcome = runtime.block_on(command);
    runtime.block_on(stop_children());
    runtime.shutdown_timeout(COMMAND_SHUTDOWN_TIMEOUT);
    outcome
}

fn serve(inputs: Inputs, listen: Option<SocketAddr>) -> CommandResult {
    let mut defaults = Config::default();
    if let Some(address) = listen {
        if !address.ip().is_loopback() {
            return Err(NotLoopback.into());
        }
        defaults.listen = address;
    }
    let modules = inputs.modules.clone();
    let input = inputs.read(defaults)?;
    let runtime = runtime(input.config.workers.map(|count| count.get().into()))?;
    serve_until_stopped(runtime, async { Ok(Serving::start(input, modules, &std::env::temp_dir()).await?) })
}

fn serve_demo(port: Option<u16>) -> CommandResult {
    let runtime = runtime(None)?;
    // The folder is deleted when this is dropped, so it is kept until the gateway has stopped.
    let folder = demo::create_folder()?;
    serve_until_stopped(runtime, demo::start(port, folder.path()))
}

fn serve_until_stopped(runtime: Runtime, start: impl Future<Output = CommandResult<Serving>>) -> CommandResult {
    let stopped: CommandResult<_> = runtime.block_on(async {
        let serving = start.await?;
        let gateway = serving.gateway.clone();
        serving.run().await;
        Ok(gateway)
    });
    // Calls that are cut off here still leave their records, so the audit log is flushed last.
    runtime.shutdown_timeout(GATEWAY_SHUTDOWN_TIMEOUT);
    let gateway = stopped?;
    gateway.telemetry.flush();
    Ok(ExitCode::SUCCESS)
}

fn print_crd() -> CommandResult {
    say!("{}", kubernetes::definition()?.trim_end());
    Ok(ExitCode::SUCCESS)
}

fn print_management_api() -> CommandResult {
    say!("{:#}", management::document());
    Ok(ExitCode::SUCCESS)
}

fn print_schema<T: schemars::JsonSchema>() -> CommandResult {
    say!("{:#}", schemars::schema_for!(T).as_value());
    Ok(ExitCode::SUCCESS)
}
