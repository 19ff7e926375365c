//! An operation, lowered to just what it takes to send it.

use std::sync::Arc;

use foldhash::HashMap;
use http::{HeaderName, HeaderValue, Method};

pub(super) struct Operation {
    pub method: Method,
    /// The first server's whole URL, without a trailing slash.
    pub server: Option<Arc<str>>,
    pub path: Vec<Segment>,
    /// The encoded query that the path's key holds.
    pub fixed_query: String,
    pub parameters: Vec<Parameter>,
    pub body: Option<Body>,
    pub accept: HeaderValue,
    /// Names in the query or cookies that belong to no argument, such as API keys.
    pub foreign_names: Vec<String>,
}

/// What stands between two slashes.
pub(super) type Segment = Vec<Part>;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Part {
    /// Percent-encoded.
    Literal(String),
    Variable {
        name: String,
        keeps_slashes: bool,
    },
}

#[derive(Debug)]
pub(super) struct Parameter {
    pub argument: String,
    pub name: String,
    pub place: Place,
    pub encoding: Encoding,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Place {
    Path,
    Query,
    /// The whole query string.
    QueryString,
    Header(HeaderName),
    Cookie,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Encoding {
    Styled(Styling),
    Json,
    /// An object whose fields are written like those of a form.
    Form(Fields),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Styling {
    pub style: Style,
    pub explode: bool,
    pub allow_reserved: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Style {
    /// With the character between items: a comma, except in Swagger's other collection formats.
    Simple(char),
    Label,
    Matrix,
    /// `form`, `spaceDelimited` and `pipeDelimited`, by the character between items.
    Form(char),
    DeepObject,
    /// Like `form`, but not percent-encoded.
    Cookie,
}

impl Styling {
    pub const fn of(style: Style) -> Self {
        Self {
            style,
            explode: matches!(style, Style::Form(',') | Style::Cookie | Style::DeepObject),
            allow_reserved: false,
        }
    }
}

pub(super) struct Body {
    pub content_type: HeaderValue,
    pub kind: BodyKind,
}

pub(super) enum BodyKind {
    Json,
    Form(Fields),
    Multipart(Fields),
    Text,
    /// `is_typed_by_caller` where the spec gives only a range, such as `image/*`.
    Bytes {
        is_typed_by_caller: bool,
    },
}

/// The fields of a form that need more than the defaults.
pub(super) type Fields = HashMap<String, Field>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Field {
    /// If absent, objects are written as JSON and each item of an array by itself.
    pub styling: Option<Styling>,
    pub content_type: Option<String>,
    pub is_binary: bool,
    /// Further headers of a part, each ending in a line break.
    pub headers: String,
}

/// The name of the one part of a multipart body whose whole schema is a file.
pub(super) const LONE_PART: &str = "file";
