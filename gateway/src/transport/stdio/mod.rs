//! The stdio transport: one server, one caller, and nothing but protocol on standard output.

mod connection;
mod lines;

pub use connection::serve;
