//! The pages on which a person connects their own account at a third party, and disconnects it.

mod callback;
mod client_document;
mod link;
mod removal;
mod target;

pub(super) use callback::finish;
pub(super) use client_document::describe_client;
pub(super) use link::connect;
pub(super) use removal::{DISCONNECT_PATH, disconnect, removal_form};
