//! An operation, lowered to just what it takes to send it.

use std::sync::Arc;

use foldhash::HashMap;
use http::{HeaderName, HeaderValue, Method};
use toolgate_core::schema::pattern::PathPiece;
use toolgate_core::tool::Location;

/// The name of the argument that holds the request's body.
pub(crate) const BODY_ARGUMENT: &str = "body";
/// The name of the one part of a multipart body whose whole schema is a file.
pub(crate) const SINGLE_FILE_PART: &str = "file";
/// The key in [`FormFields`] that stands for every field without an entry of its own.
pub(crate) const OTHER_FIELDS: &str = "";

pub(crate) struct Operation {
    pub method: Method,
    /// The first server's whole URL, without a trailing slash.
    pub server: Option<Arc<str>>,
    /// Its servers, if none of them is one of the whole spec's.
    pub own_servers: Vec<Server>,
    pub path: Vec<Segment>,
    /// The encoded query that the path's key holds.
    pub fixed_query: String,
    pub parameters: Vec<WireParameter>,
    pub body: Option<BodyEncoding>,
    pub accept: HeaderValue,
    /// Names in the query or cookies that belong to no argument, such as API keys.
    pub foreign_names: Vec<String>,
    /// The required parameters that are no arguments, and that only the source's settings can give.
    pub needed_settings: Vec<(Location, String)>,
    /// Why no call of it can work.
    pub defects: Vec<String>,
    pub declared: DeclaredReplies,
}

/// What an operation's responses say that bears on how a reply is read.
#[derive(Default)]
pub(crate) struct DeclaredReplies {
    pub redirects: DeclaredRedirects,
    /// Those that may be shown.
    pub headers: Box<[HeaderName]>,
}

/// An API that declares one status of a kind often sends another.
#[derive(Clone, Copy, Default)]
pub(crate) struct DeclaredRedirects {
    pub temporary: bool,
    pub permanent: bool,
}

impl DeclaredRedirects {
    pub fn includes(self, status: u16) -> bool {
        match status {
            302 | 303 | 307 => self.temporary,
            301 | 308 => self.permanent,
            _ => false,
        }
    }
}

/// A server that the spec names.
#[derive(PartialEq)]
pub(crate) struct Server {
    /// A whole URL or a path, with the defaults of its variables and without a trailing slash.
    pub url: String,
    /// Whether it is a whole URL without variables, and so the same for every installation of the API.
    pub is_fixed: bool,
}

/// What stands between two slashes of a path template.
pub(crate) type Segment = Vec<SegmentPart>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum SegmentPart {
    /// Text that is already percent-encoded.
    Literal(String),
    Variable(PathVariable),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PathVariable {
    pub name: String,
    /// Whether slashes in the value are sent as they are, so that it may fill several segments.
    pub spans_segments: bool,
    /// Whether a value may repeat the slash before the variable, as the ids of Azure's resources do.
    pub may_begin_with_slash: bool,
    /// The segments that such a value must have. It is empty if the spec does not say.
    pub shape: Vec<PathPiece>,
}

/// How one argument is written into a request.
#[derive(Debug)]
pub(crate) struct WireParameter {
    /// The name that the caller uses.
    pub argument: String,
    /// The name that the API knows.
    pub name: String,
    pub location: WireLocation,
    pub encoding: Encoding,
}

/// The part of a request that a parameter is written into.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum WireLocation {
    Path,
    Query,
    /// The whole query string.
    QueryString,
    Header(HeaderName),
    Cookie,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Encoding {
    Styled(Styling),
    Json,
    /// An object whose fields are written like those of a form.
    Form(FormFields),
}

/// OpenAPI's `style`, `explode` and `allowReserved`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Styling {
    pub style: Style,
    pub explode: bool,
    pub allow_reserved: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Style {
    /// It holds the character between items, which is a comma except in Swagger's other collection formats.
    Simple(char),
    Label,
    Matrix,
    /// `form`, `spaceDelimited` and `pipeDelimited`, which differ in the character between items.
    Form(char),
    DeepObject,
    /// Like `form`, but not percent-encoded.
    Cookie,
}

impl Styling {
    /// `style` with the defaults that OpenAPI gives it.
    pub const fn of(style: Style) -> Self {
        Self {
            style,
            explode: matches!(style, Style::Form(',') | Style::Cookie | Style::DeepObject),
            allow_reserved: false,
        }
    }
}

/// How the `body` argument is written into a request.
pub(crate) struct BodyEncoding {
    pub content_type: HeaderValue,
    pub kind: BodyKind,
    /// The type under which a multipart body that holds no file is sent as JSON, if the API takes that too.
    pub json_without_files: Option<HeaderValue>,
}

impl BodyEncoding {
    pub fn is_merge_patch(&self) -> bool {
        self.content_type.to_str().is_ok_and(|media_type| media_type.to_ascii_lowercase().contains("merge-patch"))
    }
}

pub(crate) enum BodyKind {
    Json,
    Form(FormFields),
    Multipart(FormFields),
    Text,
    Bytes {
        /// The caller may state the type where the spec gives only a range, such as `image/*`.
        is_typed_by_caller: bool,
    },
}

/// The fields of a form that need more than the defaults, by name. Parts without a name go by their position.
pub(crate) type FormFields = HashMap<String, FormField>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct FormField {
    /// If it is absent, objects are written as JSON and each item of an array by itself.
    pub styling: Option<Styling>,
    pub content_type: Option<String>,
    pub is_binary: bool,
    /// Further headers of a part, each ending in a line break.
    pub headers: String,
}
