//! The home page, and the sessions of the gateway's pages.

mod chromium;
mod clients;
mod servers;
mod sessions;
pub mod steps;
mod usage;
