//! Notifications: JSON that is posted to a webhook in the background.

mod outbox;
mod signature;
mod webhook;

pub use outbox::{Notification, Outbox};
pub use webhook::Webhook;
