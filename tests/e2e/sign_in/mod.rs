//! Signing in through the gateway, API keys, blocks and the database.

mod advisories;
mod audit;
mod blocks;
mod checking;
mod codes;
mod database;
mod enterprise_grant;
mod explaining;
mod flow;
mod id_tokens;
mod keys;
mod listed_clients;
mod login_settings;
mod metadata_documents;
mod provider_tokens;
mod real_clients;
mod refresh;
mod registration;
mod replicas;
mod revocation;
mod scopes;
mod steps;
mod streams;
