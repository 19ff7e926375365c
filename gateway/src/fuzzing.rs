//! What the targets in `fuzz/` need besides the public interface.

use http::HeaderValue;
use toolgate_core::Tool;
use toolgate_core::settings::Size;

use crate::catalogue::trim::{FieldPath, Trimming};

pub fn encode_mirror(text: &str) -> HeaderValue {
    toolgate_core::mirror::encode(text)
}

/// A tool whose results are trimmed. `None` if a path is not one.
pub fn trimming_tool(keep: Option<&str>, remove: Option<&str>, max_size: Option<Size>) -> Option<Tool> {
    let paths = |path: Option<&str>| path.map(|path| FieldPath::parse(path).map(|path| vec![path])).transpose().ok();
    let trimming =
        Trimming { keep: paths(keep)?, remove: paths(remove)?.unwrap_or_default(), max_size, ..Trimming::default() };
    let mut tool = Tool::new("tool", "", &serde_json::json!({}));
    tool.trimming = Some(trimming.into());
    Some(tool)
}
