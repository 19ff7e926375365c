//! A server's `redact` rules.

mod messages;
mod planted;
mod results;
mod rules;
mod sample;
mod support;
