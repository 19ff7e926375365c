//! The admin listener: metrics, the way to `management`, and a console that shows everything. The console's own JSON
//! API changes nothing, and has POST only for questions that hold a token.

mod access;
mod assets;
mod history;
mod metrics;
mod query;
mod routes;
mod servers;
mod sign_in;
mod tools;

pub use routes::Admin;
