//! The kinds of value that configuration is made of.

mod either;
mod environment;
mod error;
mod optional;
mod secret;
mod suggestion;
mod units;

pub use either::WordOr;
pub use environment::Environment;
pub use error::{At, ConfigError};
pub use optional::not_null;
pub use secret::{KeyReference, Secret, SecretValue};
pub(crate) use suggestion::MAX_WORD_BYTES;
pub use suggestion::did_you_mean;
pub use units::{HttpUrl, Period, Size};
