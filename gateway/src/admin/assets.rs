//! The console's files, which are part of the binary.

/// The content type and the text at `path`.
pub fn find(path: &str) -> Option<(&'static str, &'static str)> {
    (path == "/").then_some(("text/html; charset=utf-8", include_str!("console/index.html")))
}
