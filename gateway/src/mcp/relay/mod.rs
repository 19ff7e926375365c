//! The prompts, resources and completions of a server's sources, where a rule grants them.

mod candidates;
mod lists;
mod record;
mod request;
mod uri_template;

pub(super) use lists::{Offered, grants, list, offered, offered_within};
pub(super) use request::relay;
