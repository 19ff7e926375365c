//! The commands and their options. The doc comments here are the text of `--help`.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Parser, Subcommand};

use super::call::CallCommand;
use super::caller::{CallArguments, Identity};
use super::check::CheckArguments;
use super::inputs::{Inputs, ServerChoice};
use super::lock::LockArguments;
use super::stored::{BlockArguments, ConfigFile, KeysCommand};
use super::tools::ToolsCommand;
use crate::load::Modules;

/// A multi-tenant MCP gateway for OpenAPI services.
#[derive(Parser)]
#[command(name = "toolgate", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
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
    Check(CheckArguments),
    /// List a server's tools: all of them, or those that a caller sees.
    Tools(ToolsCommand),
    /// Call a tool as a caller. Exits 1 if the call is refused or fails.
    Call(CallCommand),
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
    /// Make, list and revoke API keys.
    #[command(subcommand)]
    Keys(KeysCommand),
    /// Stop a caller on every server within 2 s, whatever token they hold.
    Block(BlockArguments),
    /// Lift a block.
    Unblock(BlockArguments),
    /// List who is blocked.
    Blocks(ConfigFile),
    /// Print the configuration's JSON Schema, for editors.
    Schema {
        /// The schema of a file in `servers_dir` instead.
        #[arg(long)]
        server: bool,
        /// The McpServer CustomResourceDefinition instead, as YAML.
        #[arg(long, conflicts_with = "server")]
        crd: bool,
        /// The management API's OpenAPI document instead.
        #[arg(long, conflicts_with_all = ["server", "crd"])]
        management: bool,
    },
}

impl Command {
    /// Where the commands that load servers take the modules from.
    pub fn modules_mut(&mut self) -> Option<&mut Modules> {
        let inputs = match self {
            Self::Serve { inputs, .. } | Self::Test { inputs, .. } => inputs,
            Self::Check(check) => &mut check.inputs,
            Self::Stdio { target, .. } | Self::Tools(ToolsCommand { target, .. }) => &mut target.inputs,
            Self::Call(CallCommand { call, .. }) | Self::Explain(call) => &mut call.target.inputs,
            Self::Lock(lock) | Self::Diff { lock, .. } => &mut lock.inputs,
            Self::Keys(KeysCommand::Create(key)) => return Some(&mut key.modules),
            Self::Keys(_) | Self::Block(_) | Self::Unblock(_) | Self::Blocks(_) => return None,
            Self::Demo { .. } | Self::Schema { .. } => return None,
        };
        Some(&mut inputs.modules)
    }
}
