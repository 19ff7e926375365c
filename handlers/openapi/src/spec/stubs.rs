//! The only use of the openapiv3 crate: to type a parameter's location and style, and an API key's location.
//!
//! It is given stubs of a few members that are built here, and never the spec's own objects. It models OpenAPI 3.0
//! alone, while specs range from Swagger 2.0 to 3.2. It refuses a whole object over one ill-formed member, which real
//! specs often have and which should cost at most that member. And to type a whole document would parse all of it,
//! though most of a large one is of no use to any tool.

use openapiv3::{APIKeyLocation, Parameter, PathStyle, QueryStyle, SecurityScheme};
use serde_json::{Value, json};
use toolgate_core::tool::Location;

use crate::operation::Style;

/// A parameter's location, with the style if the location has a choice of them.
pub(super) enum StyledLocation {
    Path(Style),
    Query(Style),
    Header,
    Cookie,
}

/// It is `None` if `location` is not one of OpenAPI 3.0's, or does not allow `style`.
pub(super) fn styled_location(location: &Value, style: Option<&str>) -> Option<StyledLocation> {
    let mut stub = json!({"name": "stub", "in": location, "content": {}});
    if let Some(style) = style {
        stub["style"] = style.into();
    }
    Some(match serde_json::from_value(stub).ok()? {
        Parameter::Path { style: PathStyle::Simple, .. } => StyledLocation::Path(Style::Simple(',')),
        Parameter::Path { style: PathStyle::Label, .. } => StyledLocation::Path(Style::Label),
        Parameter::Path { style: PathStyle::Matrix, .. } => StyledLocation::Path(Style::Matrix),
        Parameter::Query { style, .. } => StyledLocation::Query(from_query_style(&style)),
        Parameter::Header { .. } => StyledLocation::Header,
        Parameter::Cookie { .. } => StyledLocation::Cookie,
    })
}

/// A form's fields have the styles of a query. One that is absent or unknown is taken as `form`.
pub(super) fn field_style(style: &Value) -> Style {
    from_query_style(&serde_json::from_value(style.clone()).unwrap_or_default())
}

fn from_query_style(style: &QueryStyle) -> Style {
    match style {
        QueryStyle::Form => Style::Form(','),
        QueryStyle::SpaceDelimited => Style::Form(' '),
        QueryStyle::PipeDelimited => Style::Form('|'),
        QueryStyle::DeepObject => Style::DeepObject,
    }
}

/// The location and name of a security scheme that is an API key. A header's name is in lower case.
pub(super) fn api_key(scheme: &Value) -> Option<(Location, String)> {
    let stub = json!({"type": scheme["type"], "in": scheme["in"], "name": scheme["name"]});
    let Ok(SecurityScheme::APIKey { location, name, .. }) = serde_json::from_value(stub) else { return None };
    Some(match location {
        APIKeyLocation::Query => (Location::Query, name),
        APIKeyLocation::Header => (Location::Header, name.to_ascii_lowercase()),
        APIKeyLocation::Cookie => (Location::Cookie, name),
    })
}
