//! The command line.

mod call;
mod caller;
mod check;
mod demo;
mod explain;
mod inputs;
mod lock;
pub mod serve;
mod stdio;
mod test;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use caller::{CallArguments, Identity};
use clap::{Parser, Subcommand};
use inputs::{Inputs, ServerChoice};
use lock::LockArguments;
use toolgate_core::Handler;
use tracing_subscriber::filter::LevelFilter;

use crate::cli::serve::{Serving, runtime};
use crate::config::Config;
use crate::load::Modules;
use crate::telemetry::log;

/// Prints a line. A reader that has gone away, as after `| head`, is no error.
macro_rules! say {
    ($($text:tt)*) => {{
        use std::io::Write;
        let _ = writeln!(std::io::stdout(), $($text)*);
    }};
}
pub(crate) use say;

/// A command only prints its error, so any kind will do.
type CommandResult<T = ExitCode> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn exit_code(is_success: bool) -> ExitCode {
    if is_success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// A multi-tenant MCP gateway for OpenAPI services.
#[derive(Parser)]
#[command(name = "toolgate", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a sample API, a throwaway issuer and two tenants on loopback.
    Demo {
        /// The gateway's port. The default is 8080 if that is free, and otherwise any.
        #[arg(long)]
        port: Option<u16>,
    },
    /// Run the gateway.
    Serve {
        #[command(flatten)]
        inputs: Inputs,
        /// With --openapi, the loopback address to listen on [default: 127.0.0.1:8080].
        #[arg(long, conflicts_with = "config", value_name = "ADDRESS")]
        listen: Option<SocketAddr>,
    },
    /// Serve one server over standard input and output, to a desktop client.
    Stdio {
        #[command(flatten)]
        target: ServerChoice,
        #[command(flatten)]
        identity: Identity,
    },
    /// Load everything, serve nothing, and report on each server. Exits 1 on any error.
    Check {
        #[command(flatten)]
        inputs: Inputs,
        /// Go on without the secrets that are absent, and without the issuers' keys, as in CI.
        #[arg(long)]
        no_secrets: bool,
        /// Also exit 1 on a warning or a skipped operation.
        #[arg(long)]
        strict: bool,
    },
    /// List a server's tools: all of them, or those that a caller sees.
    Tools {
        #[command(flatten)]
        target: ServerChoice,
        #[command(flatten)]
        identity: Identity,
        /// Print the definitions as `tools/list` gives them.
        #[arg(long)]
        json: bool,
    },
    /// Call a tool as a caller. Exits 1 if the call is refused or fails.
    Call {
        #[command(flatten)]
        call: CallArguments,
        /// Print the whole result as JSON.
        #[arg(long)]
        json: bool,
        /// Agree to the call if a `confirm` rule asks.
        #[arg(long)]
        yes: bool,
    },
    /// Show each token check, the deciding rule and the upstream request, and send nothing. Exits 1 on a refusal.
    Explain(CallArguments),
    /// Check a file of callers, calls and expected decisions. Nothing is sent.
    Test {
        #[command(flatten)]
        inputs: Inputs,
        /// The YAML file of callers and cases.
        file: PathBuf,
    },
    /// Write each server's tools to the lock file, as reviewed.
    Lock(LockArguments),
    /// Show how the tools differ from the lock file. Exits 1 if they do.
    Diff {
        #[command(flatten)]
        lock: LockArguments,
        /// A file of `toolgate test`: also show which of its callers gain or lose a tool.
        #[arg(long, value_name = "FILE")]
        tests: Option<PathBuf>,
    },
    /// Print the configuration's JSON Schema, for editors.
    Schema {
        /// The schema of a file in `servers_dir` instead.
        #[arg(long)]
        server: bool,
        /// The McpServer CustomResourceDefinition instead, as YAML.
        #[arg(long, conflicts_with = "server")]
        crd: bool,
    },
}

impl Command {
    fn inputs(&mut self) -> Option<&mut Inputs> {
        match self {
            Self::Serve { inputs, .. } | Self::Check { inputs, .. } | Self::Test { inputs, .. } => Some(inputs),
            Self::Stdio { target, .. } | Self::Tools { target, .. } => Some(&mut target.inputs),
            Self::Call { call, .. } | Self::Explain(call) => Some(&mut call.target.inputs),
            Self::Lock(lock) | Self::Diff { lock, .. } => Some(&mut lock.inputs),
            Self::Demo { .. } | Self::Schema { .. } => None,
        }
    }
}

/// The gateway inside a program of your own, with every command of `toolgate`.
#[derive(Default)]
pub struct Toolgate {
    modules: Modules,
}

impl Toolgate {
    pub fn new() -> Self {
        Self::default()
    }

    /// Registers a [`Module`](crate::Module) or any other handler. It is served only where the configuration has
    /// a source with `module: <name>`, and so always under that server's authorization.
    pub fn module(mut self, name: &str, handler: impl Handler) -> Self {
        self.modules.insert(name.to_owned(), Arc::new(handler));
        self
    }

    /// Runs the command that the process was given. It starts a runtime, so do not call it from within one.
    pub fn main(self) -> ExitCode {
        let mut command = Arguments::parse().command;
        if let Some(inputs) = command.inputs() {
            inputs.modules = self.modules;
        }
        report(command)
    }
}

/// Runs the command that the process was given, without modules.
pub fn main() -> ExitCode {
    Toolgate::new().main()
}

fn report(command: Command) -> ExitCode {
    let is_service = matches!(command, Command::Serve { .. } | Command::Stdio { .. });
    let level = if is_service { LevelFilter::INFO } else { LevelFilter::WARN };
    let reports_itself = matches!(command, Command::Check { .. } | Command::Test { .. } | Command::Explain(_));
    // Whatever else in the process brings another provider, ours is the one that is used.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let outcome = log::start(if reports_itself { LevelFilter::OFF } else { level }, !is_service)
        .map_err(Into::into)
        .and_then(|_log| run(command));
    match outcome {
        Ok(code) => code,
        Err(message) => {
            eprintln!("error: {}", printable(&message.to_string()));
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> CommandResult {
    match command {
        Command::Demo { port } => serve_until_stopped(None, crate::cli::demo::start(port)),
        Command::Serve { inputs, listen } => {
            if listen.is_some_and(|address| !address.ip().is_loopback()) {
                return Err(
                    "--openapi serves without tokens, so only on loopback; write a configuration for anything else"
                        .into(),
                );
            }
            let modules = inputs.modules.clone();
            let input =
                inputs.read(Config { listen: listen.unwrap_or(Config::default().listen), ..Config::default() })?;
            serve_until_stopped(input.config.workers.map(|count| count.get().into()), async {
                Ok((Serving::start(input, modules).await?, ()))
            })
        }
        Command::Stdio { target, identity } => briefly(stdio::run(target, identity)),
        Command::Check { inputs, no_secrets, strict } => briefly(check::run(inputs, !no_secrets, strict)),
        Command::Tools { target, identity, json } => briefly(call::list(target, identity, json)),
        Command::Call { call, json, yes } => briefly(call::call(call, json, yes)),
        Command::Explain(call) => briefly(explain::run(call)),
        Command::Test { inputs, file } => briefly(test::run(inputs, file)),
        Command::Lock(arguments) => briefly(lock::lock(arguments)),
        Command::Diff { lock, tests } => briefly(lock::diff(lock, tests)),
        Command::Schema { crd: true, .. } => {
            say!("{}", crate::load::kubernetes::definition()?.trim_end());
            Ok(ExitCode::SUCCESS)
        }
        Command::Schema { server, .. } => {
            let schema =
                if server { schemars::schema_for!(crate::config::ServerConfig) } else { schemars::schema_for!(Config) };
            say!("{:#}", schema.as_value());
            Ok(ExitCode::SUCCESS)
        }
    }
}

fn briefly(command: impl Future<Output = CommandResult>) -> CommandResult {
    let runtime = runtime(Some(1))?;
    let outcome = runtime.block_on(command);
    runtime.block_on(toolgate_mcp::stop_children());
    // A read of standard input must not hold it up.
    runtime.shutdown_timeout(std::time::Duration::from_millis(50));
    outcome
}

/// `start` also gives whatever must live for as long as the gateway does.
fn serve_until_stopped<T>(
    workers: Option<usize>,
    start: impl Future<Output = Result<(Serving, T), String>>,
) -> CommandResult {
    let runtime = runtime(workers)?;
    let served = runtime.block_on(async {
        let (serving, _kept) = start.await?;
        let gateway = serving.gateway.clone();
        serving.run().await;
        Ok::<_, String>(gateway)
    });
    // Calls that are cut off here still leave their records, so the audit log is flushed last.
    runtime.shutdown_timeout(std::time::Duration::from_millis(500));
    served.map(|gateway| gateway.telemetry.flush()).map(|()| ExitCode::SUCCESS).map_err(Into::into)
}

/// Text from a spec or an upstream, without the control characters that would drive a terminal.
fn printable(text: &str) -> String {
    text.replace(|character: char| character.is_control() && !matches!(character, '\n' | '\t'), "\u{fffd}")
        .replace("\u{fffd}\n", "\n")
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
