//! The prompts, resources and completions of a server's sources, where a rule grants them, and their tasks.

mod candidates;
mod lists;
mod record;
mod request;
pub(super) mod tasks;
mod uri_template;

pub(super) use lists::{Offered, grants, list, offered, offered_within};
pub(super) use request::relay;
