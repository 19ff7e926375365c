//! Records that lapse when they are left alone, in this process.

use std::time::Duration;

use dashmap::DashMap;
use foldhash::HashMap;
use tokio::time::Instant;

use super::{Fields, Key, Lease};

/// By group, so that a group's records can be counted.
#[derive(Default)]
pub(super) struct Records(DashMap<Key, Group, foldhash::fast::RandomState>);

#[derive(Default)]
struct Group {
    records: HashMap<Key, (Instant, Fields)>,
    swept: Option<Instant>,
}

impl Records {
    pub fn create(&self, lease: &Lease, most: usize) -> bool {
        let (mut group, now) = (self.0.entry(lease.group).or_default(), Instant::now());
        if group.swept.is_none_or(|last| now >= last + Duration::from_secs(1).min(lease.idle)) {
            group.records.retain(|_, (ends, _)| *ends > now);
            group.swept = Some(now);
        }
        group.records.len() < most && group.records.insert(lease.key, (now + lease.idle, Fields::new())).is_none()
    }

    pub fn renew(&self, lease: &Lease, change: Option<(&str, Option<&str>)>) -> Option<Fields> {
        let (mut group, now) = (self.0.get_mut(&lease.group)?, Instant::now());
        let (ends, fields) = group.records.get_mut(&lease.key).filter(|(ends, _)| *ends > now)?;
        *ends = now + lease.idle;
        match change {
            Some((name, Some(value))) => fields.insert(name.to_owned(), value.to_owned()),
            Some((name, None)) => fields.remove(name),
            None => None,
        };
        Some(fields.clone())
    }

    pub fn remove(&self, lease: &Lease) {
        self.0.get_mut(&lease.group).map(|mut group| group.records.remove(&lease.key));
    }
}
