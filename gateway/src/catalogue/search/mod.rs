//! Finding tools by what a model says that it wants to do.

mod action;
mod endpoint;
mod index;
mod query;
mod ranking;
mod synonyms;
mod tool_text;
mod words;

pub use endpoint::EndpointQuery;
pub(super) use index::SearchIndex;
pub use query::MAX_QUERY_BYTES;
pub use synonyms::Synonyms;
pub(super) use words::split as split_words;
