//! The command line.

mod arguments;
mod builder;
mod call;
mod caller;
mod check;
mod demo;
mod explain;
mod feature_globs;
mod inputs;
mod lock;
mod long_names;
mod output;
mod run;
mod serve;
mod sign_in_warnings;
mod stdio;
mod stored;
mod test;

pub use builder::{Toolgate, main};
use output::{CommandResult, counted, exit_code, printable, say};
