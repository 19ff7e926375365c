//! The parties to a sign-in: a provider, a browser and a client.

mod browser;
mod client;
mod provider;
mod query;
mod real_provider;
mod world;

pub use browser::{Browser, Page};
pub use client::{Flow, LOOPBACK_REDIRECT, OAuthClient, Tokens};
pub use provider::{Provider, ProviderState};
pub use query::{form_of, query_value};
pub use real_provider::RealProvider;
pub use world::SignInWorld;
