//! YAML 1.2 as people write it, and its conversion to JSON text.

mod controls;
mod convert;
mod encoding;
mod parser_options;
mod transcoder;

pub use convert::{DocumentError, to_json};
pub use encoding::{EncodingError, decode};
pub use parser_options::options;
