//! What one server offers of one source: its tools renamed, selected, and with some arguments kept from the model.
//!
//! The result of each step is cached by its input, so servers that agree on a step share its result. A prefix and a
//! selection cost a server only one bit for each tool.

mod binding_coverage;
mod curated;
mod curation;
mod draft;
mod fields;
mod fill;
mod listings;
pub mod lock;
mod names;
mod naming;
mod override_coverage;
mod polling;
mod prepare;
mod prepare_error;
pub mod search;
mod selector;
mod served;
mod targets;
mod tool;
mod topics;
pub mod trim;
mod unmatched;
mod validate;
mod withheld;

pub use binding_coverage::CuratedCatalogue;
pub use curation::Curation;
pub use listings::Listings;
pub use names::check_max_name_length;
pub use polling::{Polling, Until};
pub use prepare_error::{ArgumentError, ClaimError, PrepareError};
pub use served::{Catalogue, Choice, ContentKey};
pub use tool::CuratedTool;
pub use unmatched::{COMMON_METHODS, SelectorKey, unmatched_values};
