//! Reserving memory for a reply before it is read.

use toolgate_core::memory::{COPIES_OF_A_REPLY, Reservation};

use crate::failure::Failure;

/// The room for one reply, which counts against the request that this task is working for.
#[derive(Default)]
pub(crate) struct Room {
    bytes: usize,
}

impl Room {
    /// Waits until there is room for a reply of `bytes`.
    pub async fn make(&mut self, bytes: usize) -> Result<(), Failure> {
        if bytes <= self.bytes {
            return Ok(());
        }
        if let Some(reservation) = Reservation::current() {
            let more = (bytes - self.bytes).saturating_mul(COPIES_OF_A_REPLY);
            reservation.grow(more).await.map_err(|_| Failure::NoRoom)?;
        }
        self.bytes = bytes;
        Ok(())
    }
}
