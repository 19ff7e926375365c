//! JSON as the gateway reads and passes it: strictly from callers, unchanged from upstreams.

mod access;
mod display;
mod document;
mod index;
mod node;
mod number;
mod quote;
mod reader;
mod rewrite;
mod text;
pub mod weight;
mod write;
pub mod yaml;

pub use access::{as_text, items, members, strings};
pub use display::{excerpt, is_invisible};
pub use document::Document;
pub use node::{Children, Entries, Node, PathStep};
pub use reader::{JsonError, Kind, Reader};
pub use rewrite::Rewriter;
pub use text::JsonText;
pub use write::{as_line, push_string, push_value, size_of};
