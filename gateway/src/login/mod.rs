//! The authorization server: any client signs a person in here, and the gateway signs them in at their provider.
//!
//! Nothing is stored until the provider has vouched for someone. Up to then, a client's registration is in its id, and
//! a flow is sealed in the consent form and in `state`. So strangers cannot fill the database, and any replica takes
//! any step.

mod audit;
mod authorize;
mod browser;
mod callback;
mod clients;
mod context;
mod error;
mod flow;
mod grant;
mod id_token;
mod metadata;
mod page_session;
mod pkce;
mod places;
#[cfg(any(test, feature = "fuzzing"))]
pub mod properties;
mod routes;
mod sign_in;
mod target;
mod token;

pub use browser::{Browser, STEP_SECONDS};
pub use clients::client_name;
pub use context::AuthorizationServer;
pub use flow::callback_url;
pub use page_session::PageSession;
pub use pkce::{challenge_of, proves, random_text};
pub use routes::{Route, has_login};
pub use sign_in::SignedInClient;
