//! Finding tools by what a model says that it wants to do. Ranking is tantivy's BM25.

mod index;
mod ranking;
mod scores;
mod synonyms;
mod words;

pub(super) use index::SearchIndex;
pub use ranking::MAX_QUERY_BYTES;
pub use synonyms::Synonyms;
