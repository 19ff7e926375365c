//! Why a part of a spec gives no tool.

use thiserror::Error;
use toolgate_core::json::excerpt;

use crate::document::{MAX_QUOTED_BYTES, SpecError};

/// The rest of the spec still loads, and the operator is shown this.
#[derive(Debug, Error)]
pub(super) enum SkipReason {
    /// A path item cannot be read, so all of its operations are skipped.
    #[error("{}: {error}", excerpt(.path, MAX_QUOTED_BYTES))]
    PathItem { path: String, error: SpecError },
    #[error("{method} {path}: this method cannot be sent")]
    UnsupportedMethod { method: String, path: String },
    /// `label` is the operation's method and path, and its `operationId` if that is known.
    #[error("{label}: {error}")]
    Operation { label: String, error: SpecError },
}
