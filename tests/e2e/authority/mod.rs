//! A tool acts with its caller's authority: providers, rules, bindings, credentials and confirmation.

mod aws_sigv4;
mod bindings;
mod challenges;
mod conditions;
mod confirmation;
mod costly_calls;
mod credentials;
mod drift;
mod explain;
mod idle_settings;
mod introspection;
mod isolation;
mod keys;
mod large_requests;
mod official_clients;
mod one_pipeline;
mod providers;
#[cfg(target_os = "linux")]
mod random_requests;
mod refused_configuration;
mod rules;
mod signed_identity;
mod subjects;
mod support;
mod tokens;
mod top_level_rules;
mod unbound;
