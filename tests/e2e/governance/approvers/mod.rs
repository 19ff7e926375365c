//! The approver's side of an approval.

mod chromium;
mod notifications;
mod pages;
mod support;
mod tokens;
