//! Tools: the definition of one, the rules for their names, and the set that a handler offers.

mod about;
mod definition;
mod diagnostics;
mod names;
mod set;
mod source_digest;

pub use about::About;
pub use definition::{HttpEndpoint, Location, Parameter, Tool};
pub use diagnostics::Diagnostics;
pub use names::{MAX_NAME_LENGTH, is_name_character, replace_runs, suffix_for, with_suffix};
pub use set::ToolSet;

pub use crate::revision::OutputForm;
pub use source_digest::SourceDigest;
