//! The private code that the targets in `tests/fuzz` exercise.

pub use crate::catalogue::trim::{FieldPath, Trimming, trim_result};
pub use crate::config::ServerConfig;
pub use crate::identity::seal::Sealer;
pub use crate::login::properties as login;
pub use crate::mcp::{Incoming, Message, mirror, parse};
pub use crate::redact::{Redaction, Redactor};
