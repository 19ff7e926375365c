//! The parties to a sign-in: a provider, a browser and a client.

mod browser;
mod client;
mod provider;
mod query;
mod world;

pub use browser::{Browser, Page};
pub use client::{Flow, LOOPBACK_REDIRECT, OAuthClient, Tokens};
pub use provider::{Provider, ProviderState};
pub use query::{form_of, query_value};
pub use world::SignInWorld;
