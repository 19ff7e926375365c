//! The tasks of this process that wait for messages, each under a key.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use dashmap::DashMap;
use tokio::sync::mpsc;
use toolgate_core::memory::Reservation;
use toolgate_core::unique_id;

use super::key::Key;

/// A subscriber that falls this far behind is closed, so that its queue grows no further.
const MAX_QUEUED: usize = 64;

#[derive(Clone, Default)]
pub struct Subscribers(Arc<DashMap<Key, Queue, foldhash::fast::RandomState>>);

#[derive(Clone)]
struct Queue {
    subscriber_id: u64,
    sender: mpsc::Sender<Bytes>,
    /// What the messages from other replicas count against. Those of this process bring their own.
    reservation: Option<Reservation>,
}

pub struct Subscriber {
    all: Subscribers,
    key: Key,
    id: u64,
    messages: mpsc::Receiver<Bytes>,
}

impl Subscribers {
    /// Closes any subscriber that had this key.
    pub fn subscribe(&self, key: Key) -> Subscriber {
        let (sender, messages) = mpsc::channel(MAX_QUEUED);
        let id = unique_id();
        self.0.insert(key, Queue { subscriber_id: id, sender, reservation: None });
        Subscriber { all: self.clone(), key, id, messages }
    }

    /// Returns whether this process has a subscriber for `key`. One whose queue stays full for `timeout` is closed.
    pub async fn deliver(&self, key: Key, message: Bytes, timeout: Duration) -> bool {
        let Some(queue) = self.0.get(&key).map(|entry| entry.clone()) else { return false };
        if queue.sender.send_timeout(message, timeout).await.is_err() {
            self.remove(&key, queue.subscriber_id);
        }
        true
    }

    /// As [`Subscribers::deliver`], for a message from another replica. A subscriber with no room for it is closed.
    pub async fn deliver_from_afar(&self, key: Key, mut message: Bytes, timeout: Duration) {
        let Some(queue) = self.0.get(&key).map(|entry| entry.clone()) else { return };
        if let Some(reservation) = &queue.reservation {
            let Ok(room) = reservation.try_part(message.len()) else { return self.remove(&key, queue.subscriber_id) };
            message = room.attach_to(message);
        }
        self.deliver(key, message, timeout).await;
    }

    /// A successor may have taken the key over, and then stays.
    fn remove(&self, key: &Key, subscriber_id: u64) {
        self.0.remove_if(key, |_, queue| queue.subscriber_id == subscriber_id);
    }
}

impl Subscriber {
    /// Has the messages from other replicas count against `reservation`.
    pub fn count_against(&self, reservation: Option<Reservation>) {
        if let Some(mut queue) = self.all.0.get_mut(&self.key)
            && queue.subscriber_id == self.id
        {
            queue.reservation = reservation;
        }
    }

    /// `None` once it has been closed.
    pub async fn next(&mut self) -> Option<Bytes> {
        self.messages.recv().await
    }

    /// A closed subscriber may still have messages to read.
    pub fn is_closed(&self) -> bool {
        self.messages.is_closed()
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        self.all.remove(&self.key, self.id);
    }
}

#[cfg(test)]
mod tests {
    use toolgate_core::memory::{Amount, MemoryPool};

    use super::*;
    use crate::store::key;

    const MIB: usize = 1 << 20;

    #[tokio::test]
    async fn messages_from_other_replicas_count_until_they_are_dropped() {
        let (pool, server) = (Arc::<MemoryPool>::default(), Arc::default());
        let take = || Reservation::take(&pool, &server, None, Amount { bytes: 16 * MIB, requests: 10 }).unwrap();
        let other_request = take();
        other_request.try_grow(6 * MIB).unwrap();
        let (all, key) = (Subscribers::default(), key(&[b"stream"]));
        let mut subscriber = all.subscribe(key);
        subscriber.count_against(Some(take()));

        all.deliver_from_afar(key, vec![0; 2 * MIB].into(), Duration::ZERO).await;
        assert_eq!((pool.held().bytes, subscriber.is_closed()), (8 * MIB, false));
        all.deliver_from_afar(key, vec![0; 2 * MIB].into(), Duration::ZERO).await;
        assert!(subscriber.is_closed());
        drop(subscriber.next().await);
        assert_eq!(pool.held().bytes, 6 * MIB);
    }
}
