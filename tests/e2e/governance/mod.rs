//! Approval, redaction and the audit log.

mod approvals;
mod approvers;
