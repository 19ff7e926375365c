//! Catalogues that fit a model and stay under review: search, trimmed results and the lock file.

mod cutting;
mod describing;
mod fields;
mod lock_files;
mod locking;
mod ranking;
mod searching;
mod support;
mod wrapped_calls;
