//! The entry points of the `toolgate` command, and of a program that embeds it.

use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;
use toolgate_core::Handler;

use super::arguments::Arguments;
use super::run::run_and_report;
use crate::load::Modules;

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
        if let Some(modules) = command.modules_mut() {
            *modules = self.modules;
        }
        run_and_report(command)
    }
}

/// Runs the command that the process was given, without modules.
pub fn main() -> ExitCode {
    Toolgate::new().main()
}
