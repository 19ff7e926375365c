//! The versions of OpenAPI that are read differently.

use serde_json::Value;
use toolgate_core::json::excerpt;

use super::error::SpecError;
use super::scalar::text_of;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Swagger2,
    OpenApi30,
    OpenApi31OrLater,
}

impl Dialect {
    /// `root` holds the top-level members of a spec.
    pub fn of(root: &Value) -> Result<Self, SpecError> {
        match (text_of(&root["openapi"]), text_of(&root["swagger"])) {
            (Some(version), _) if version == "3" || version.starts_with("3.0") => Ok(Self::OpenApi30),
            (Some(version), _) if version.starts_with("3.") => Ok(Self::OpenApi31OrLater),
            (None, Some(version)) if version.starts_with('2') => Ok(Self::Swagger2),
            (Some(version), _) | (None, Some(version)) => Err(SpecError::new(format!(
                "version {} is not supported; Swagger 2.0 and OpenAPI 3 are",
                excerpt(&version, 20)
            ))),
            (None, None) => {
                Err(SpecError::new("not an OpenAPI document: it has neither an `openapi` nor a `swagger` key"))
            }
        }
    }

    /// Before 3.1, the keywords that stand beside a schema's `$ref` are ignored.
    pub fn ignores_ref_siblings(self) -> bool {
        self != Self::OpenApi31OrLater
    }
}
