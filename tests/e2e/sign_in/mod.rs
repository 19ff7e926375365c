//! Signing in through the gateway, API keys, blocks and the database.

mod database;
mod flow;
mod replicas;
