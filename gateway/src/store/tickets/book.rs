//! Issuing and spending tickets, and bounding how many one process has on record.

use std::time::Duration;

use parking_lot::Mutex;
use toolgate_core::caller::now;
use toolgate_core::ledger::{Holder, Ledger, Tenant};

use super::records::{Records, TicketState};
use crate::store::key::Key;
use crate::store::redis::Unavailable;

const MAX_TICKETS: usize = 50_000;

pub struct Tickets {
    records: Box<dyn Records>,
    issued: Mutex<Ledger<Key>>,
}

impl Tickets {
    pub(in crate::store) fn new(records: impl Records + 'static) -> Self {
        Self { records: Box::new(records), issued: Mutex::new(Ledger::new(MAX_TICKETS)) }
    }

    pub async fn issue(&self, holder: Holder, key: Key, lifetime: Duration) -> Result<(), Unavailable> {
        let forgotten = self.issued.lock().add(holder, key, 1, now() + lifetime.as_secs());
        self.records.insert(holder, key, lifetime, forgotten).await
    }

    /// Spends the ticket, and returns the state that it had. Only one of all who try is told [`TicketState::Unspent`].
    pub async fn spend(&self, tenant: Tenant, key: Key) -> Result<TicketState, Unavailable> {
        self.records.spend(tenant, key).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::key;
    use crate::store::tickets::MemoryRecords;

    #[tokio::test]
    async fn a_full_book_forgets_the_tickets_of_whoever_filled_it_and_calls_none_spent() {
        let tickets = Tickets::new(MemoryRecords::default());
        let [quiet, noisy] = ["quiet", "noisy"].map(|name| Holder::new(Tenant::named(name), None));
        let lifetime = Duration::from_secs(600);
        tickets.issue(quiet, key(&[b"quiet"]), lifetime).await.unwrap();
        for number in 0..=MAX_TICKETS as u128 {
            tickets.issue(noisy, number.to_be_bytes(), lifetime).await.unwrap();
        }
        assert_eq!(tickets.spend(quiet.tenant(), key(&[b"quiet"])).await, Ok(TicketState::Unspent));
        assert_eq!(tickets.spend(noisy.tenant(), 0u128.to_be_bytes()).await, Ok(TicketState::Unknown));
        assert_eq!(tickets.spend(noisy.tenant(), (MAX_TICKETS as u128).to_be_bytes()).await, Ok(TicketState::Unspent));
    }
}
