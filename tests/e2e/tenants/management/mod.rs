//! The management API.

mod access;
mod callers;
mod deletion;
mod document;
mod guide;
mod replicas;
mod storage;
mod support;
mod tenants;
mod usage;
