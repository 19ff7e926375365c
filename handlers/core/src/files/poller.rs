//! The one thread that looks at every watched file, so that a slow disk holds up no request.
//!
//! A change is reported only once the files have settled. A file that is written in place is first cut short, and its
//! first half may be valid too: reading that could drop a `deny` rule, or serve what an overlay takes out.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, LazyLock, Weak};
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use super::failures;
use super::stamp::Stamp;

/// How often a few files are looked at, and how long changed ones must stay as they are to count as settled.
pub const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// Looking at ten thousand files takes a while, so the pause between full scans is this many times the last one's time.
const PAUSE_PER_SCAN_TIME: u32 = 100;
const MAX_SCAN_PAUSE: Duration = Duration::from_secs(2);
/// Files that are touched all the time are still reported, after this many polls.
const MAX_UNSETTLED_POLLS: u32 = 24;

/// Takes new watches to the poller's thread, which starts with the first of them.
static POLLER: LazyLock<Sender<WatchedFiles>> = LazyLock::new(|| {
    let (sender, receiver) = mpsc::channel();
    if let Err(error) = std::thread::Builder::new().name("file-poller".into()).spawn(move || run(&receiver)) {
        tracing::error!(%error, "changes to files will go unnoticed");
    }
    sender
});

type Callback = dyn Fn() + Send + Sync;

/// Follows some files until it is dropped.
#[must_use = "the files are followed only while the watch is kept"]
pub struct Watch {
    _on_change: Arc<Callback>,
}

impl Watch {
    /// Calls `on_change` each time that one of the files has changed and all of them have then settled.
    ///
    /// It is called on the poller's thread, so it may read a small file but must not wait for anything.
    pub fn new(stamps: Vec<Stamp>, on_change: impl Fn() + Send + Sync + 'static) -> Self {
        let on_change: Arc<Callback> = Arc::new(on_change);
        if !stamps.is_empty() {
            // This fails only if the thread could not start, which has been logged.
            let _ = POLLER.send(WatchedFiles { stamps, unsettled_polls: 0, on_change: Arc::downgrade(&on_change) });
        }
        Self { _on_change: on_change }
    }
}

/// Returns once one of the files has changed and all of them have then settled.
pub async fn changed(stamps: Vec<Stamp>) {
    let settled = Arc::new(Notify::new());
    let notifier = settled.clone();
    let _watch = Watch::new(stamps, move || notifier.notify_one());
    settled.notified().await;
}

/// The poller's side of a [`Watch`].
struct WatchedFiles {
    /// The files as the poller last saw them.
    stamps: Vec<Stamp>,
    /// How many polls in a row have found a change that is not reported yet.
    unsettled_polls: u32,
    on_change: Weak<Callback>,
}

impl WatchedFiles {
    fn is_dropped(&self) -> bool {
        self.on_change.strong_count() == 0
    }

    fn is_settling(&self) -> bool {
        self.unsettled_polls > 0
    }

    /// Looks at the files, and returns whether there is a change to report.
    fn poll(&mut self) -> bool {
        if !self.renew_stamps() {
            return self.is_settling();
        }
        self.unsettled_polls += 1;
        self.unsettled_polls >= MAX_UNSETTLED_POLLS
    }

    /// Returns whether any file has changed since the last poll.
    fn renew_stamps(&mut self) -> bool {
        let mut has_changed = false;
        for stamp in &mut self.stamps {
            if stamp.has_changed() {
                *stamp = Stamp::of(stamp.path());
                has_changed = true;
            }
        }
        has_changed
    }

    fn report(&mut self) {
        self.unsettled_polls = 0;
        if let Some(on_change) = self.on_change.upgrade() {
            on_change();
        }
    }
}

fn run(new_watches: &Receiver<WatchedFiles>) {
    let mut watches: Vec<WatchedFiles> = Vec::new();
    let mut next_scan = Instant::now();
    loop {
        std::thread::sleep(POLL_INTERVAL);
        watches.extend(new_watches.try_iter());
        watches.retain(|watch| !watch.is_dropped());

        // Between full scans, only the files that are settling are looked at.
        let began = Instant::now();
        let is_full_scan = began >= next_scan;
        if is_full_scan {
            failures::probe_all();
        }
        let mut settled = Vec::new();
        for watch in &mut watches {
            if (is_full_scan || watch.is_settling()) && watch.poll() {
                settled.push(watch);
            }
        }
        if is_full_scan {
            next_scan = began + (began.elapsed() * PAUSE_PER_SCAN_TIME).min(MAX_SCAN_PAUSE - POLL_INTERVAL);
        }
        for watch in settled {
            watch.report();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use super::*;

    /// A file that is removed with the value.
    struct TestFile(PathBuf);

    impl TestFile {
        fn new() -> Self {
            Self(std::env::temp_dir().join(format!("toolgate-poller-{:x}", fastrand::u64(..))))
        }

        /// Each write has another length, so that it shows whatever the resolution of the clock.
        fn write(&self, length: u32) {
            std::fs::write(&self.0, "x".repeat(length as usize)).unwrap();
        }

        fn polled_by_hand(&self) -> WatchedFiles {
            WatchedFiles { stamps: vec![Stamp::of(&self.0)], unsettled_polls: 0, on_change: Weak::<fn()>::new() }
        }
    }

    impl Drop for TestFile {
        fn drop(&mut self) {
            let _ = std::fs::remove_file(&self.0);
        }
    }

    #[test]
    fn a_change_is_reported_once_and_only_when_it_has_settled() {
        let file = TestFile::new();
        let mut watched = file.polled_by_hand();
        assert!(!watched.poll());
        for length in 1..4 {
            file.write(length);
            assert!(!watched.poll());
        }
        assert!(watched.poll());
        watched.report();
        assert!(!watched.poll());
    }

    #[test]
    fn a_file_that_never_settles_is_reported_in_the_end() {
        let file = TestFile::new();
        let mut watched = file.polled_by_hand();
        for polls in 1..=MAX_UNSETTLED_POLLS {
            file.write(polls);
            assert_eq!(watched.poll(), polls == MAX_UNSETTLED_POLLS);
        }
    }

    #[test]
    fn a_watch_reports_each_change_until_it_is_dropped() {
        let file = TestFile::new();
        let (sender, reports) = mpsc::channel();
        let watch = Watch::new(vec![Stamp::of(&file.0)], move || sender.send(()).unwrap());
        for length in 1..3 {
            file.write(length);
            reports.recv_timeout(Duration::from_secs(20)).unwrap();
        }
        drop(watch);
        file.write(3);
        assert!(reports.recv().is_err());
    }
}
