//! An issuer's public keys: fetched, kept fresh, and kept through an outage.

mod key;
mod set;
mod source;

pub use key::Key;
pub(super) use set::Keys;
