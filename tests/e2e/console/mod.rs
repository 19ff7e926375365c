//! The console: its JSON API, who may use it, and its page in a browser.

mod access;
mod api;
mod browser;
mod calls;
mod health;
mod manage;
mod support;
