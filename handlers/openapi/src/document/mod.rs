//! The files of one spec: fetching them, reading their parts, and following references between them.

mod budget;
mod dialect;
mod documents;
mod error;
mod fetch;
mod identifiers;
mod position;
mod raw;
mod scalar;

pub(crate) use budget::{MAX_EXPANSION, SpecBudget, over_expansion, too_much_work};
pub(crate) use dialect::Dialect;
pub(crate) use documents::{Documents, IndexedDocuments};
pub(crate) use error::{MAX_QUOTED_BYTES, SpecError};
pub(crate) use fetch::is_inline;
pub use fetch::{ATTACHED_SCHEME, Fetch, INLINE_NAME, display_name};
pub(crate) use position::{DocumentPosition, Located};
pub(crate) use scalar::{is_true, text_of};
