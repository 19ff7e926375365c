//! Every way in: stdio, sessions, HTTP+SSE, listening for changes, pages, and Rust modules.
