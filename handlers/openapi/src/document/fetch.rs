//! How a spec's files are fetched, and where its references may lead.

use std::path::PathBuf;

use bytes::Bytes;
use toolgate_core::settings::{ConfigError, Size};
use url::Url;

use super::error::SpecError;

/// That of the URLs which stand for documents in the configuration. Their host is a digest, and their path a name.
pub const ATTACHED_SCHEME: &str = "resource";
/// The name of a document that is written in the configuration itself.
pub const INLINE_NAME: &str = "inline";

/// Gets the bytes of a `file:`, `http:` or `https:` URL. It may block.
pub trait Fetch {
    fn fetch(&mut self, url: &Url, limit: Size) -> Result<Bytes, ConfigError>;
}

/// A URL for messages: a file's path, or an address without its query, which may hold a key.
pub fn display_name(url: &Url) -> String {
    match url.to_file_path() {
        Ok(path) if url.scheme() == "file" => path.display().to_string(),
        _ if url.scheme() == ATTACHED_SCHEME => url.path().trim_start_matches('/').to_owned(),
        _ => url[..url::Position::AfterPath].to_owned(),
    }
}

pub(crate) fn is_inline(url: &Url) -> bool {
    url.scheme() == ATTACHED_SCHEME && display_name(url) == INLINE_NAME
}

/// A remote spec may refer only to its own origin, and a local one only to files in `folders`, which are canonical.
pub(super) fn check_allowed(url: &Url, spec: &Url, folders: &[PathBuf]) -> Result<(), SpecError> {
    if spec.scheme() == "file" {
        if !is_in_folders(url, folders) {
            return Err(SpecError::new("it leads outside the folders of the spec and of the configuration"));
        }
    } else if !is_same_origin(url, spec) || url.authority().contains('@') {
        return Err(SpecError::new("it leads away from the spec's own origin"));
    }
    Ok(())
}

/// `Url::origin` will not do, because it takes no two URLs of an unknown scheme to be alike.
fn is_same_origin(url: &Url, other: &Url) -> bool {
    url.scheme() == other.scheme() && url.host() == other.host() && url.port() == other.port()
}

fn is_in_folders(url: &Url, folders: &[PathBuf]) -> bool {
    if url.scheme() != "file" {
        return false;
    }
    let Ok(path) = url.to_file_path() else { return false };
    // Links are resolved, so that none leads out. A missing file is judged by the nearest folder that exists, and is
    // left for the fetch to report and to watch.
    let Some(existing) = path.ancestors().find_map(|ancestor| ancestor.canonicalize().ok()) else { return false };
    folders.iter().any(|folder| existing.starts_with(folder))
}
