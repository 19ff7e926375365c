//! Waiting for files to change. One thread looks at them all, so that a slow disk holds up no request.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use toolgate_core::files::Stamp;

const POLL: Duration = Duration::from_millis(250);
/// Looking at ten thousand files takes a while, so the pause grows with the time that a look took.
const PAUSE_PER_LOOK: u32 = 50;
const LONGEST_POLL: Duration = Duration::from_millis(1500);
/// A file that is touched all the time still gets read.
const MOST_UNSETTLED_LOOKS: u32 = 12;

#[derive(Clone)]
pub struct FileWatch(mpsc::Sender<Waiter>);

struct Waiter {
    stamps: Vec<Stamp>,
    looks_with_changes: u32,
    wake: oneshot::Sender<()>,
}

impl FileWatch {
    /// Its thread ends with the last clone.
    pub fn start() -> Self {
        let (sender, receiver) = mpsc::channel();
        if let Err(error) = std::thread::Builder::new().name("spec-files".into()).spawn(move || look(&receiver)) {
            tracing::error!(%error, "changes to the files of specs will go unnoticed");
        }
        Self(sender)
    }

    /// Returns once one of the files has changed, and all have then stayed as they are for a moment. The first half
    /// of an overlay that is being written is valid too, and would serve what the second half takes out.
    pub async fn changed(&self, stamps: Vec<Stamp>) {
        let (wake, woken) = oneshot::channel();
        let _ = self.0.send(Waiter { stamps, looks_with_changes: 0, wake });
        if woken.await.is_err() {
            std::future::pending().await
        }
    }
}

impl Waiter {
    fn is_due(&mut self) -> bool {
        if !self.stamps.iter().any(Stamp::has_changed) {
            return self.looks_with_changes > 0;
        }
        self.stamps.iter_mut().for_each(|stamp| *stamp = Stamp::of(stamp.path()));
        self.looks_with_changes += 1;
        self.looks_with_changes >= MOST_UNSETTLED_LOOKS
    }
}

fn look(newcomers: &mpsc::Receiver<Waiter>) {
    let (mut waiters, mut next_look) = (Vec::new(), Instant::now());
    loop {
        match newcomers.recv_timeout(next_look.saturating_duration_since(Instant::now())) {
            Ok(waiter) => waiters.push(waiter),
            Err(RecvTimeoutError::Disconnected) => return,
            Err(RecvTimeoutError::Timeout) => {
                let began = Instant::now();
                for waiter in waiters.extract_if(.., |waiter| waiter.wake.is_closed() || waiter.is_due()) {
                    let _ = waiter.wake.send(());
                }
                next_look = Instant::now() + (began.elapsed() * PAUSE_PER_LOOK).clamp(POLL, LONGEST_POLL);
            }
        }
    }
}
