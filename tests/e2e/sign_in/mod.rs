//! Signing in through the gateway, API keys, blocks and the database.

mod database;
mod flow;
mod real_clients;
mod replicas;
