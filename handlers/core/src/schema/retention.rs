//! Bounding what the validators of one spec hold together.
//!
//! Each has its own copy of every definition that it reaches, so many tools that share a large schema would multiply it.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// Something that can be built again.
pub(super) trait Evict: Send + Sync {
    fn evict(&self);
}

/// Evicts the oldest entries while their weight is over a limit. The default has none.
#[derive(Default)]
pub struct Retention {
    limit: Option<usize>,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    entries: VecDeque<(Weak<dyn Evict>, usize)>,
    weight: usize,
}

impl Retention {
    pub fn up_to(nodes: usize) -> Self {
        Self { limit: Some(nodes), held: Mutex::default() }
    }

    pub(super) fn add(&self, entry: &Arc<impl Evict + 'static>, weigh: impl FnOnce() -> usize) {
        let Some(limit) = self.limit else { return };
        let weight = weigh();
        let mut held = self.held.lock();
        while held.weight.saturating_add(weight) > limit
            && let Some((oldest, its_weight)) = held.entries.pop_front()
        {
            held.weight -= its_weight;
            if let Some(oldest) = oldest.upgrade() {
                oldest.evict();
            }
        }
        held.weight += weight;
        held.entries.push_back((Arc::downgrade(entry) as Weak<_>, weight));
    }
}
