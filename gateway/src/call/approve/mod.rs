//! A second person's approval of one call.

mod approver;
mod record;
mod stage;

pub use approver::{NotAnApprover, check_approver};
pub use record::{Approval, ApprovalRequest, RequestedRule, Ruling, Verdict, approval_link};
pub(super) use stage::{Granted, find_or_request};
