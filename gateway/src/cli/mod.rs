//! The command line.

mod arguments;
mod builder;
mod call;
mod caller;
mod check;
mod demo;
mod explain;
mod inputs;
mod lock;
mod output;
mod run;
mod serve;
mod stdio;
mod stored;
mod stored_tenants;
mod test;
mod tools;

pub use builder::{Toolgate, main};
use output::{CommandResult, counted, exit_code, printable, say};
