//! The operations on the tenants in the database.

mod conditions;
mod operations;
mod view;

pub(super) use operations::operations;
