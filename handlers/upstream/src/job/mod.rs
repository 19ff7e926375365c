//! Following a job that an API has accepted to its end.

mod follow;
mod signs;

pub use follow::JobEnd;
