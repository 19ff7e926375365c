//! Regular expressions whose memory is known and whose work is counted.
//!
//! The engines at hand count neither: one takes megabytes for `\p{L}{1,100}`, and the limit of the other leaves out the
//! text that each lookahead reads. So the libraries parse a pattern and determinize it, and the matching is done here.

mod backtrack;
mod compiled;
mod error;
mod keyword;
mod legacy;
mod path_shape;
mod program;
mod support;
mod table;

pub use compiled::Pattern;
pub use error::PatternError;
pub(super) use keyword::{KeyPatterns, validator_options};
pub use legacy::modernized;
pub use path_shape::{PathPiece, path_shape};
pub use support::is_portable;
