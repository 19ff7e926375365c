//! The pages on which a signed-in person looks after their own access.
//!
//! A page is a function from a [`visit::Visit`] to a [`visit::Shown`], with a line in [`Route`].

mod account;
mod approvals;
mod connections;
mod home;
mod routes;
mod visit;

pub use approvals::{Decision, Review, ReviewError, decision_event, served};
pub use routes::Route;
