//! The pages on which a person connects their own account at a third party, and disconnects it.

mod callback;
mod link;
mod manage;
mod target;

pub(super) use callback::finish;
pub(super) use link::connect;
#[expect(unused_imports, reason = "for the home page")]
pub(super) use manage::{DISCONNECT_PATH, Listed, disconnect, list};
