//! Each person's own account at an API, by OAuth or by a pasted token.

mod belonging;
mod callback;
mod conformance;
mod discovery;
mod discovery_guards;
mod gitea;
mod home_page;
mod links;
mod mcp_support;
mod own_tools;
mod pasting;
mod refreshing;
mod replicas;
mod sdk_upstream;
mod settings;
mod storage;
mod support;
