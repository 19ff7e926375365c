//! Schemas of every OpenAPI dialect, lowered to JSON Schema 2020-12.

mod argument;
mod closed;
mod contradiction;
mod convert;
mod discriminator;
mod keywords;
mod lowerer;
mod overlap;
mod patterns;
mod read_only;
mod references;
mod shape;
mod values;

pub(crate) use argument::{add_note, binary_schema, is_binary, make_argument};
pub(crate) use contradiction::find_contradiction;
pub(crate) use lowerer::SchemaLowerer;

/// The keywords whose schemas describe the same value as the schema that holds them.
pub(crate) const COMPOSITIONS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// Whether a schema describes what is sent to the API, or what comes back.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Direction {
    Request,
    /// Only the shape is kept: APIs depart from their specs, and a client throws on a result that does not fit.
    Response,
}
