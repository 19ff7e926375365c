//! Turning an operation and its arguments into exactly one request.

mod body;
mod build;
mod cost;
mod error;
mod escape;
mod file;
mod form;
mod keys;
mod multipart;
mod path;
#[cfg(test)]
mod properties;
mod siblings;
mod style;
mod tree;
mod value;

pub(crate) use build::build;
pub(crate) use cost::{bytes_to_encode, room_to_encode};
pub(crate) use error::BuildError;
