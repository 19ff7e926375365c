//! Every way in besides one stateless POST: stdio, streams of notices, pages, batches, sessions, HTTP+SSE and modules.

mod batches;
mod legacy_sse;
mod listening;
mod modules;
mod official_clients;
mod pages;
mod replicas;
mod sessions;
mod stdio;
mod stdio_streams;
mod support;
