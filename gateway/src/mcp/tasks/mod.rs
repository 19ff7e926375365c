//! The tasks extension: a call that is slow, or that waits for an approval, is answered with an id to ask after.

mod extension;
mod methods;
mod record;
mod render;
mod resume;
mod round;
mod start;

pub(super) use extension::{EXTENSION, is_declared_by};
pub(super) use methods::answer;
pub(super) use start::call_tool;
