//! Connections: each person's own account at the service behind a source.

mod connector;
mod refresh;
mod third_party;
mod tokens;

pub use connector::{Connector, LINK_PATH, Method, Revocation};
pub use third_party::{CALLBACK_PATH, ThirdParty, origin_of, redirect_uri};
pub use tokens::Setback;
