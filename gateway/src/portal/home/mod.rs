//! The home page, at `public_url`. Each of its sections is a template, and takes its own forms.

mod candidates;
mod clients;
mod connections;
mod links;
mod overview;
mod servers;
mod snippets;
mod usage;

pub(super) use clients::{END_SIGN_IN_PATH, end_sign_in};
pub(super) use overview::show;
