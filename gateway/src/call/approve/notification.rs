//! Telling the webhooks of a call's rules that it waits for approval.

use std::sync::Arc;

use bytes::Bytes;
use serde::Serialize;
use toolgate_core::Arguments;

use super::record::Approval;
use super::summary::Summary;
use crate::call::context::CallContext;
use crate::call::filter::redacted_arguments;
use crate::notify::Notification;
use crate::policy::ApprovalRule;
use crate::store::database::timestamp;

/// Larger ones are left out, which bounds the memory of the queue.
const MAX_ARGUMENT_BYTES: usize = 16 << 10;

#[derive(Serialize)]
struct Payload {
    r#type: &'static str,
    timestamp: String,
    data: Summary,
}

/// Makes one notification for each webhook, to be sent if the request turns out to be new.
pub(super) async fn notifications(
    context: &CallContext,
    rules: &[Arc<ApprovalRule>],
    approval: &Approval,
    arguments: &Arguments,
) -> Vec<Notification> {
    let mut webhooks = context.server.profile.webhooks.clone();
    webhooks.retain(|webhook| rules.iter().any(|rule| rule.config.notify.as_deref() == Some(&webhook.config)));
    if webhooks.is_empty() {
        return Vec::new();
    }
    let redacted =
        if arguments.size() <= MAX_ARGUMENT_BYTES { Some(redacted_arguments(context, arguments).await) } else { None };
    let mut data = Summary::of(approval, &context.settings.public_url);
    if let Some(json) = &redacted {
        data = data.with_arguments(json);
    }
    let row = &approval.row;
    let payload = Payload { r#type: "approval.requested", timestamp: timestamp(row.created_at), data };
    let body = Bytes::from(serde_json::to_vec(&payload).unwrap_or_default());
    let notification = |webhook| Notification {
        server: row.server.id.clone(),
        stats: context.server.profile.stats.clone(),
        webhook,
        id: format!("msg_{}", row.id),
        body: body.clone(),
        expires_at: row.expires_at,
    };
    webhooks.into_iter().map(notification).collect()
}
