//! What every error of a call can say about itself, so that no code has to read its message.

use std::time::Duration;

/// Who caused a failure, and so who can fix it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blame {
    /// The request, its arguments or its token.
    Caller,
    /// The service behind a source, or one that the gateway depends on.
    Upstream,
    /// The gateway itself, or its configuration.
    Gateway,
}

/// Whether the same call may be made again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    /// Nothing ran, and another attempt may succeed.
    Safe,
    /// Nothing ran, and another attempt may succeed after this long.
    After(Duration),
    /// Nothing ran, and the same call would fail in the same way.
    Useless,
    /// The call ran or may have, so a write could happen twice.
    Unsafe,
}

pub trait Classify {
    fn blame(&self) -> Blame;

    fn retry(&self) -> Retry;
}
