//! Who a client is, and where its code may go.

mod client;
mod documents;
mod lookup;
#[cfg(any(test, feature = "fuzzing"))]
pub mod properties;
mod redirects;
mod registration;
mod well_known;

pub(super) use client::Client;
pub(super) use documents::Documents;
pub use lookup::client_name;
pub(super) use lookup::{check_still_allowed, find, is_self_described, only_login, target};
pub(super) use redirects::Destination;
pub(super) use registration::register;
