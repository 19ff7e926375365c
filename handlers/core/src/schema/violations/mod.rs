//! Where and how a value that has failed validation breaks its schema. Nothing here decides validity.

mod assertions;
mod describe;
mod finder;
mod variants;
mod violation;

pub(super) use describe::describe;
pub(super) use finder::find_violations;
pub(super) use violation::{Problem, Violations};
