//! The main job: routes, the protocol in both eras, tokens, limits, the CLI and the official clients.

mod audit;
mod browsers;
mod cli;
mod clients;
mod configuration;
mod demo;
mod dialects;
mod failures;
mod jobs;
mod limits;
mod revisions;
mod routing;
mod support;
mod tokens;
mod upstreams;
