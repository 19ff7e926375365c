//! Messages for whichever task is waiting under a key.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use dashmap::DashMap;
use tokio::sync::mpsc;
use toolgate_core::unique_id;

use super::Key;

/// A mailbox whose reader falls this far behind is closed, and never grows further.
const MOST_QUEUED: usize = 64;
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
pub struct Mail(Arc<DashMap<Key, (u64, mpsc::Sender<Bytes>), foldhash::fast::RandomState>>);

pub struct Mailbox {
    mail: Mail,
    key: Key,
    id: u64,
    messages: mpsc::Receiver<Bytes>,
}

impl Mail {
    /// Closes any mailbox that had this key.
    pub(super) fn open(&self, key: Key) -> Mailbox {
        let ((sender, messages), id) = (mpsc::channel(MOST_QUEUED), unique_id());
        self.0.insert(key, (id, sender));
        Mailbox { mail: self.clone(), key, id, messages }
    }

    /// Whether the mailbox is in this process. `may_wait` gives a slow reader time to catch up.
    pub(super) async fn deliver(&self, key: Key, message: Bytes, may_wait: bool) -> bool {
        let Some((id, sender)) = self.0.get(&key).map(|entry| entry.clone()) else { return false };
        if sender.send_timeout(message, if may_wait { PATIENCE } else { Duration::from_millis(20) }).await.is_err() {
            self.0.remove_if(&key, |_, (own, _)| *own == id);
        }
        true
    }
}

impl Mailbox {
    /// `None` once it has been closed.
    pub async fn next(&mut self) -> Option<Bytes> {
        self.messages.recv().await
    }

    /// Messages may be left in it all the same.
    pub fn is_closed(&self) -> bool {
        self.messages.is_closed()
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        self.mail.0.remove_if(&self.key, |_, (own, _)| *own == self.id);
    }
}
