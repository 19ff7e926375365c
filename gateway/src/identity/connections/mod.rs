//! Connections: each person's own account at the service behind a source.

mod callback;
mod connector;
pub mod discovery;
mod refresh;
mod third_party;
mod tokens;

pub use callback::{CALLBACK_PATH, redirect_uri};
pub use connector::{Connector, LINK_PATH, Method, Revocation};
pub use third_party::{ThirdParty, origin_of};
pub use tokens::Setback;
