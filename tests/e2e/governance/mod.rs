//! Approval, redaction and the audit log.

mod approvers;
