//! Finding a spec's operations without parsing them, so that too many or too much is refused before any is lowered.

use http::Method;
use indexmap::IndexMap;
use toolgate_core::json::weight;
use toolgate_core::settings::ConfigError;

use super::skipped::SkipReason;
use crate::document::{DocumentPosition, Documents, SpecError};

const MAX_OPERATIONS: usize = 50_000;
/// Each operation keeps several copies of its path, and few servers would take a longer one.
const MAX_PATH_BYTES: usize = 2048;
/// Azure keeps the operations that differ only by their query under the second.
pub(super) const PATHS_KEYS: [&str; 2] = ["paths", "x-ms-paths"];
const METHODS: [&str; 9] = ["get", "put", "post", "delete", "options", "head", "patch", "trace", "query"];

/// Something that stands under the spec's `paths`.
pub(super) enum PathsEntry {
    Operation(FoundOperation),
    Skipped(SkipReason),
}

/// Where an operation stands, and what it shares with the others of its path.
#[derive(Clone)]
pub(super) struct FoundOperation {
    pub method: Method,
    pub path: String,
    pub position: DocumentPosition,
    pub shared_parameters: Option<DocumentPosition>,
    pub shared_servers: Option<DocumentPosition>,
}

impl PathsEntry {
    /// `path_item` holds the members of the Path Item Object that the operation is in.
    fn operation(
        method: Method,
        path: &str,
        position: &DocumentPosition,
        path_item: &IndexMap<String, DocumentPosition>,
    ) -> Self {
        Self::Operation(FoundOperation {
            method,
            path: path.to_owned(),
            position: position.clone(),
            shared_parameters: path_item.get("parameters").cloned(),
            shared_servers: path_item.get("servers").cloned(),
        })
    }

    /// The parts that are parsed to lower it.
    fn parts(&self) -> impl Iterator<Item = &DocumentPosition> {
        let parts = match self {
            Self::Operation(found) => {
                [Some(&found.position), found.shared_parameters.as_ref(), found.shared_servers.as_ref()]
            }
            Self::Skipped(_) => [None; 3],
        };
        parts.into_iter().flatten()
    }
}

/// Each operation or why it is skipped, in the spec's order.
pub(super) fn entries(documents: &mut Documents<'_>) -> Result<Vec<PathsEntry>, ConfigError> {
    documents.budget.release_to(0);
    let mut entries = Vec::new();
    let mut path_items = Vec::new();
    for key in PATHS_KEYS {
        path_items.extend(documents.member_positions(&DocumentPosition::default().child(key))?);
    }
    for (path, position) in path_items {
        if path.starts_with("x-") {
            continue;
        }
        match entries_of_path(documents, &path, &position) {
            Ok(of_path) => entries.extend(of_path),
            Err(error) => {
                documents.budget.keep_entry(&error.to_string())?;
                entries.push(PathsEntry::Skipped(SkipReason::PathItem { path, error }));
            }
        }
        documents.budget.check_not_aborted()?;
        if entries.len() > MAX_OPERATIONS {
            return Err(ConfigError::new(format!("the spec has over {MAX_OPERATIONS} operations")));
        }
    }
    documents.check_room_for(entries.iter().flat_map(PathsEntry::parts))?;
    Ok(entries)
}

fn entries_of_path(
    documents: &mut Documents<'_>,
    path: &str,
    position: &DocumentPosition,
) -> Result<Vec<PathsEntry>, SpecError> {
    if path.len() > MAX_PATH_BYTES {
        return Err(SpecError::new(format!("the path is longer than {MAX_PATH_BYTES} bytes")));
    }
    let path_item = documents.member_positions(position)?;
    let mut entries = Vec::new();
    for (key, position) in &path_item {
        if let Some(method) = method_of(key) {
            documents.budget.keep(weight_of(path, position))?;
            entries.push(PathsEntry::operation(method, path, position, &path_item));
        }
    }
    let Some(additional) = path_item.get("additionalOperations") else { return Ok(entries) };
    for (key, position) in documents.member_positions(additional)? {
        // One too many is enough for the spec to be refused.
        if entries.len() > MAX_OPERATIONS {
            break;
        }
        documents.budget.keep(weight_of(path, &position))?;
        entries.push(match key.parse::<Method>() {
            Ok(method) if method != Method::CONNECT => PathsEntry::operation(method, path, &position, &path_item),
            _ => PathsEntry::Skipped(SkipReason::UnsupportedMethod { method: key, path: path.to_owned() }),
        });
    }
    Ok(entries)
}

/// What an entry takes, with the template and the route that are made of its path.
fn weight_of(path: &str, position: &DocumentPosition) -> usize {
    weight::of_bytes(3 * position.pointer.len()) + weight_of_route(path)
}

pub(super) fn weight_of_route(path: &str) -> usize {
    weight::of_bytes(2 * path.len()) + path.matches(['/', '{', '&', ':', '<']).count()
}

/// The method that a key of a Path Item Object stands for, if any.
pub(super) fn method_of(key: &str) -> Option<Method> {
    let known = METHODS.iter().find(|method| method.eq_ignore_ascii_case(key))?;
    known.to_ascii_uppercase().parse().ok()
}
