//! Moving the counts to the database, each of them once, and removing those that are past their retention.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};
use toolgate_core::caller::now;
use toolgate_core::crypto::{hex, random};

use super::tallies::{CountedCall, Tallies};
use crate::identity::Directory;
use crate::store::database::{DatabaseError, HOUR, MAX_BATCH_ROWS, UsageRow};

const WRITE_INTERVAL: Duration = Duration::from_secs(2);
const SWEEP_INTERVAL: Duration = Duration::from_secs(300);
/// For how long a process that is ending waits for the database.
const FINISH_TIMEOUT: Duration = Duration::from_secs(5);
const FINISH_RETRY: Duration = Duration::from_millis(250);
/// Past this, counts stay in the tallies, and go to the hour in which the database is back.
const MAX_WAITING_BATCHES: usize = 1000;

pub struct Usage {
    tallies: Arc<Tallies>,
    directory: Arc<Directory>,
    retention: Duration,
    backlog: Mutex<Backlog>,
}

/// The counts that have left the tallies. A batch never changes, since an attempt that failed may have added it.
struct Backlog {
    writer: String,
    /// That of the first of `batches`.
    number: u64,
    batches: VecDeque<Vec<UsageRow>>,
    /// The hour that the tallies are counting.
    hour: u64,
}

impl Usage {
    /// It counts only while something else has the database open.
    pub fn start(directory: Arc<Directory>, retention: Duration) -> Arc<Self> {
        let backlog =
            Backlog { writer: hex(&random::<16>()), number: 0, batches: VecDeque::new(), hour: hour_of(now()) };
        let usage = Arc::new(Self { tallies: Arc::default(), directory, retention, backlog: backlog.into() });
        tokio::spawn(keep_writing(Arc::downgrade(&usage)));
        tokio::spawn(keep_sweeping(Arc::downgrade(&usage)));
        usage
    }

    /// When the earliest hour began that is kept.
    pub fn kept_since(&self) -> u64 {
        hour_of(now().saturating_sub(self.retention.as_secs()))
    }

    pub fn is_on(&self) -> bool {
        // A database that is required and has not answered yet is the only cause of not being ready.
        !self.retention.is_zero() && (self.directory.has_been_read() || !self.directory.is_ready())
    }

    pub(in crate::telemetry) fn count(&self, call: &CountedCall<'_>) {
        self.tallies.count(call);
    }

    /// Writes what is left, as the process ends.
    pub async fn finish(&self) {
        let write_all = async {
            while self.write().await.is_err() {
                sleep(FINISH_RETRY).await;
            }
        };
        if timeout(FINISH_TIMEOUT, write_all).await.is_err() {
            tracing::warn!("the database does not answer, so the latest usage is lost");
        }
    }

    /// Writes all that has been counted so far.
    async fn write(&self) -> Result<(), DatabaseError> {
        let mut backlog = self.backlog.lock().await;
        let hour = hour_of(now());
        if hour != backlog.hour {
            if backlog.batches.len() < MAX_WAITING_BATCHES {
                self.take(&mut backlog, Tallies::end_hour).await;
            }
            backlog.hour = hour;
        }
        // During an outage this fails, and the tallies go on adding up in the room that they have.
        self.write_backlog(&mut backlog).await?;
        self.take(&mut backlog, Tallies::take).await;
        self.write_backlog(&mut backlog).await
    }

    async fn take(&self, backlog: &mut Backlog, take: fn(&Tallies, u64) -> Vec<UsageRow>) {
        if self.tallies.is_empty() {
            return;
        }
        let (tallies, hour) = (self.tallies.clone(), backlog.hour);
        let batches = move || take(&tallies, hour).chunks(MAX_BATCH_ROWS).map(<[_]>::to_vec).collect::<Vec<_>>();
        backlog.batches.extend(tokio::task::spawn_blocking(batches).await.unwrap_or_default());
    }

    async fn write_backlog(&self, backlog: &mut Backlog) -> Result<(), DatabaseError> {
        while let Some(rows) = backlog.batches.front() {
            self.directory.database().add_usage(&backlog.writer, backlog.number, rows).await?;
            backlog.batches.pop_front();
            backlog.number += 1;
        }
        Ok(())
    }
}

fn hour_of(time: u64) -> u64 {
    time - time % HOUR
}

async fn keep_writing(usage: Weak<Usage>) {
    let mut has_failed = false;
    loop {
        sleep(WRITE_INTERVAL).await;
        let Some(usage) = usage.upgrade() else { return };
        let outcome = usage.write().await;
        if let (Err(error), false) = (&outcome, has_failed) {
            tracing::warn!("usage is held in memory until it can be written: {error}");
        }
        has_failed = outcome.is_err();
    }
}

async fn keep_sweeping(usage: Weak<Usage>) {
    sleep(WRITE_INTERVAL).await;
    while let Some(usage) = usage.upgrade() {
        if usage.directory.has_been_read()
            && let Err(error) = usage.directory.database().remove_usage_before(usage.kept_since()).await
        {
            tracing::debug!("old usage was not removed: {error}");
        }
        drop(usage);
        sleep(SWEEP_INTERVAL).await;
    }
}
