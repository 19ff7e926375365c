//! Sending a message to whichever task has subscribed to its key, on any replica.

use std::time::Duration;

use bytes::Bytes;
use toolgate_core::settings::Size;

use super::key::Key;
use super::redis::Redis;
use super::subscribers::{Subscriber, Subscribers};

/// The largest message that goes between replicas. Redis drops every subscriber that has 32 MB waiting.
pub const MAX_SHARED_MESSAGE: Size = Size::mebibytes(16);
/// How long a publisher waits for a slow subscriber of its own process.
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct PubSub {
    local: Subscribers,
    other_replicas: Option<Redis>,
}

impl PubSub {
    pub(super) fn shared(redis: Redis) -> Self {
        Self { local: redis.subscribers().clone(), other_replicas: Some(redis) }
    }

    /// A key has one subscriber in a process, so this closes any earlier one.
    pub fn subscribe(&self, key: Key) -> Subscriber {
        self.local.subscribe(key)
    }

    /// Without a subscriber, the message is lost.
    pub async fn publish(&self, key: Key, message: Bytes) {
        if self.local.deliver(key, message.clone(), DELIVERY_TIMEOUT).await {
            return;
        }
        if let Some(redis) = &self.other_replicas
            && message.len() <= MAX_SHARED_MESSAGE.0
        {
            // An outage has been logged already.
            let _ = redis.publish(key, &message).await;
        }
    }
}
