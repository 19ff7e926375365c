//! The home page, at `public_url`.

mod account;
mod overview;

pub(super) use account::{SIGN_OUT_PATH, sign_out};
pub(super) use overview::show;
