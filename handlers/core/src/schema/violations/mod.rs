//! Where and how a value that has failed validation breaks its schema. Nothing here decides validity.

mod advice;
mod assertions;
mod describe;
mod finder;
mod variants;
mod violation;

pub(super) use advice::advice_on;
pub(super) use assertions::Assertions;
pub(super) use describe::{describe, field_list, readable_path, with_key};
pub(super) use finder::find_violations;
pub(super) use violation::{Violation, Violations};
