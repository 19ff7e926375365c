//! Deciding requests for approval: on a page, or with a bearer token. Both go through `review` and `waiting`.

mod api;
mod list_page;
mod request_page;
mod review;
mod token;
mod waiting;

pub(super) use api::{is_for_api, respond};
pub(super) use list_page::{Requests, show_list};
pub(super) use request_page::show_request;
pub(super) use review::id_in;
pub use review::{Decision, Review, ReviewError, decision_event, served};
