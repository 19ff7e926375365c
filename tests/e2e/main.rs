//! End-to-end tests, linked as one binary. Those marked `ignore` need other programs, and `.ci/run` runs them.

mod authority;
mod catalogues;
mod connections;
mod console;
mod federation;
mod governance;
mod graphql;
mod kubernetes;
mod manual;
mod openapi;
mod operations;
mod portal;
mod registry;
mod released;
mod results;
mod serving;
mod sign_in;
mod structure;
mod tasks;
mod tenants;
mod transports;
