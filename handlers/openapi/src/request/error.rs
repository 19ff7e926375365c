//! Why a call cannot be written as a request.

use http::header::InvalidHeaderValue;
use thiserror::Error;
use toolgate_core::arguments::{TooManyDigits, TooManyNodes};
use toolgate_core::failure::{Blame, Classify, Retry};
use toolgate_core::json::excerpt;

/// How much of a key that the caller chose is quoted in a message.
pub(super) const MAX_QUOTED_KEY_BYTES: usize = 64;

/// Why no request was built for a call.
#[derive(Debug, Error)]
pub(crate) enum BuildError {
    #[error("This tool is not in the spec.")]
    UnknownTool,
    #[error("Nothing was sent: the API serves this tool at {0}, and the gateway is not set up to call it there.")]
    OtherServer(String),
    #[error("The arguments are not valid, so nothing was sent:\n- {0}")]
    Arguments(#[from] ArgumentError),
}

impl Classify for BuildError {
    fn blame(&self) -> Blame {
        match self {
            Self::UnknownTool | Self::OtherServer(_) => Blame::Gateway,
            Self::Arguments(error) => error.blame(),
        }
    }

    fn retry(&self) -> Retry {
        match self {
            Self::UnknownTool | Self::OtherServer(_) => Retry::Useless,
            Self::Arguments(error) => error.retry(),
        }
    }
}

/// Why arguments that fit the tool's schema still cannot be written into a request.
#[derive(Debug, Error)]
pub(crate) enum ArgumentError {
    /// `argument` is an argument's name, or a path into one such as `body.file`.
    #[error("`{argument}` {error}")]
    Value { argument: String, error: ValueError },
    /// The message does not say which argument it is about.
    #[error(transparent)]
    Unnamed(ValueError),
    #[error(transparent)]
    TooManyDigits(#[from] TooManyDigits),
    #[error(transparent)]
    ContentType(InvalidHeaderValue),
}

impl Classify for ArgumentError {
    fn blame(&self) -> Blame {
        match self {
            Self::Value { .. } | Self::Unnamed(_) | Self::TooManyDigits(_) => Blame::Caller,
            Self::ContentType(_) => Blame::Gateway,
        }
    }

    fn retry(&self) -> Retry {
        Retry::Useless
    }
}

/// What is wrong with one value. Each message continues a sentence that begins with the argument's name.
#[derive(Debug, Error)]
pub(crate) enum ValueError {
    #[error("is required")]
    Missing,
    #[error("goes in the path, so it cannot be empty")]
    EmptyInPath,
    #[error(
        "is empty or has an empty part, and a delete without that may delete more: give it a value, or leave it out if you mean not to set it"
    )]
    EmptyInDelete,
    #[error("goes in the path, where no segment may be empty, `.` or `..`")]
    EmptyOrDotSegment,
    #[error("goes in the path, and must have the form `{0}`")]
    WrongPathShape(String),
    #[error("has a value that makes the path of another operation")]
    PathOfOtherOperation,
    #[error("has a value that makes the query of another operation")]
    QueryOfOtherOperation,
    #[error("goes in a header, so it cannot hold a line break or another control character")]
    ControlCharacterInHeader,
    #[error("goes in a cookie, so it cannot hold `;`")]
    SeparatorInCookie,
    #[error("holds {0:?} inside an item, but that is what separates its items")]
    DelimiterInItem(char),
    #[error("has an empty key")]
    EmptyKey,
    #[error("has a key that holds `=`")]
    EqualsSignInKey,
    #[error("has a key that is empty or holds a bracket, which would name another field")]
    AmbiguousNestedKey,
    #[error("has {0}")]
    TooManyNodes(#[from] TooManyNodes),
    #[error("would grow too much when written out, as it has too many items under too long keys, or huge numbers")]
    GrowsTooMuch,
    #[error("goes in the URL or a header, and is too long for that")]
    TooLongForHead,
    #[error("cannot set `{}`, which is another parameter; leave that key out", excerpt(.0, MAX_QUOTED_KEY_BYTES))]
    KeyOfOtherParameter(String),
    #[error("cannot set `{}`; leave that key out", excerpt(.0, MAX_QUOTED_KEY_BYTES))]
    ReservedField(String),
    #[error("is sent as a form, so it must be an object")]
    FormNotAnObject,
    #[error("is sent in parts, so it must be an object")]
    MultipartNotAnObject,
    #[error("is a data URL, so it needs a comma before its content, as in `data:text/plain;name=a.txt,TEXT`")]
    DataUrlWithoutComma,
    #[error(
        "looks like a path or a URL, which the gateway does not open. Give the file's contents, as base64 or as a data URL: `data:TYPE;name=FILE_NAME;base64,DATA`, or `data:TYPE;name=FILE_NAME,TEXT` for plain text"
    )]
    LocationOfFile,
    #[error("must be the file's contents as base64 text, or `data:TYPE;name=FILE_NAME,TEXT` for plain text: {0}")]
    NotBase64(#[from] base64::DecodeError),
}

impl ValueError {
    pub(super) fn in_argument(self, argument: impl Into<String>) -> ArgumentError {
        ArgumentError::Value { argument: argument.into(), error: self }
    }
}
