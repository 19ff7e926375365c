//! Making results smaller: the fields that the operator allows, those that the model picks, and a size.

mod cut;
mod field_path;
mod headers;
mod matches;
mod pick;
mod project;
mod trimmer;
mod trimming;
mod wrapper;

pub use field_path::FieldPath;
pub(super) use field_path::InvalidFieldPath;
pub use headers::{Body, hide_in_headers};
pub use pick::{PICK_ARGUMENT, Picked, pick_schema};
pub use trimmer::trim_result;
pub(super) use trimmer::{Cut, steps_to_trim, trim_protocol_error};
pub use trimming::Trimming;
