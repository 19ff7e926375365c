//! Each person's own account at an API, by OAuth or by a pasted token.

mod belonging;
mod callback;
mod gitea;
mod home_page;
mod links;
mod pasting;
mod refreshing;
mod replicas;
mod settings;
mod storage;
mod support;
