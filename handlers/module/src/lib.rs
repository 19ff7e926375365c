//! Tools that run inside the gateway's own process: typed Rust functions, and the limits around any such handler.

mod context;
mod functions;
mod guarded;
mod schemas;

pub use context::Context;
pub use functions::Module;
pub use guarded::Guarded;
