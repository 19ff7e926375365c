//! From a spec to tools, and from a call to exactly the right request.

mod arguments;
mod bounds;
mod cases;
mod certificates;
mod connections;
mod curation;
mod expected;
mod faults;
mod gitea;
mod gitea_tokens;
mod leniency;
mod mirrors;
mod outputs;
mod paths;
mod patterns;
pub mod portable;
mod published;
mod redirects;
mod references;
mod replies;
mod reply_headers;
mod report;
mod saved_forms;
mod streams;
mod support;
mod unusable;
