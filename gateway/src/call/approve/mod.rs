//! A second person's approval of one call.

mod approver;
mod notification;
mod record;
mod stage;
mod summary;

pub use approver::{NotAnApprover, check_approver};
pub use record::{Approval, RequestedRule, Verdict};
pub(super) use stage::{Granted, find_or_request};
pub use summary::Summary;
