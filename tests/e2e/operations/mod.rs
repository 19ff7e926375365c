//! Running the gateway in production: reload, limits, draining, connections and telemetry.

mod audit;
mod breaker;
mod connections;
mod draining;
mod limits;
mod metrics;
mod narrowing;
mod redis;
mod redis_cluster;
mod refused;
mod reload;
mod reload_files;
mod restrictions;
mod shares;
mod soak;
mod spec_copies;
mod spec_urls;
mod support;
mod traces;
mod upstream_connections;
