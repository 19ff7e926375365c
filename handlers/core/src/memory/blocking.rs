//! Decoding and parsing what an upstream sent, off the I/O workers and within its server's share of threads.

use tokio::task::JoinError;

use super::reservation::Reservation;

/// Runs `work` on a blocking thread, in the turn of the [current](Reservation::current) reservation's server.
pub async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, JoinError> {
    let reservation = Reservation::current();
    let turn = match &reservation {
        Some(reservation) => reservation.server().threads.clone().acquire_owned().await.ok(),
        None => None,
    };
    tokio::task::spawn_blocking(move || {
        // The thread outlives a call that is dropped, and so must these.
        let _held = (reservation, turn);
        work()
    })
    .await
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, mpsc};

    use futures_util::FutureExt;

    use super::*;
    use crate::memory::pool::THREADS_PER_SERVER;
    use crate::memory::{Amount, ServerUsage};

    #[tokio::test]
    async fn one_server_s_work_waits_for_its_own_threads_only() {
        let [busy, quiet]: [Arc<ServerUsage>; 2] = Default::default();
        let of =
            |server| Reservation::take(&Arc::default(), server, None, Amount { bytes: 1 << 30, requests: 99 }).ok();
        let mut releases = Vec::new();
        for _ in 0..THREADS_PER_SERVER {
            let (release, released) = mpsc::channel::<()>();
            Reservation::scope(of(&busy), run_blocking(move || released.recv())).now_or_never();
            releases.push(release);
        }
        assert_eq!(busy.threads.available_permits(), 0);
        assert_eq!(Reservation::scope(of(&quiet), run_blocking(|| 7)).await.unwrap(), 7);
        drop(releases);
        assert_eq!(Reservation::scope(of(&busy), run_blocking(|| 7)).await.unwrap(), 7);
    }
}
