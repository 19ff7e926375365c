//! A rule's `when`: CEL over the arguments, the claims and the tool. Also a `poll`'s `until`, over a reply.

mod analysis;
mod compiled;
mod error;
mod facts;
mod meter;
mod pattern;
mod reach;
mod until;
mod values;

pub(super) use compiled::Condition;
pub(super) use error::ConditionError;
pub(super) use facts::Facts;
pub use until::compile_polls;
