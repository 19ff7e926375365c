//! A server's `redact` rules. `scan` finds and masks values in JSON and in text, and the other files say which parts of
//! a result or a message are which.

mod message;
mod redactor;
mod result;
mod rules;
mod scan;

pub use message::SUBSCRIPTION_ID;
pub use redactor::Redactor;
pub use rules::Redaction;
