//! Loading a spec, and loading it again when one of its files or URLs changes.

use std::any::Any;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};
use toolgate_core::BoxFuture;
use toolgate_core::backoff::{Backoff, with_jitter};
use toolgate_core::caller::now;
use toolgate_core::files;
use toolgate_core::settings::{At, ConfigError};
use toolgate_openapi::display_name;

use super::feed::{Attempt, Follower, Reporter};
use super::lowering::{Lowered, Lowering};
use super::spec_loader::{Load, Network, SpecLoader, SpecLocation};
use super::spec_urls::{Document, Polled, Prefetched, UsedUrls, is_http};

const BACKOFF: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(15));
const TURN_TIMEOUT: Duration = Duration::from_secs(30);
/// For how long a replica that has no spec waits for the host, before it serves the copy meanwhile.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct SpecFollower {
    loader: Arc<SpecLoader>,
    latest: Mutex<Option<Arc<dyn Any + Send + Sync>>>,
    fallback: Mutex<Fallback>,
}

/// What has become of the copy in the database.
#[derive(Clone, Copy, Default, PartialEq)]
enum Fallback {
    #[default]
    Untried,
    /// It does not load with the local files as they are.
    Unusable,
    InUse {
        fetched_at: u64,
    },
    /// The spec has been loaded from its host.
    Needless,
}

/// What it takes to poll the URLs of the last load.
#[derive(Default)]
struct LastLoad {
    error: Option<ConfigError>,
    urls: UsedUrls,
}

impl Follower for SpecFollower {
    fn is_remote(&self) -> bool {
        self.loader.location.fetcher.is_some()
    }

    fn read_files(self: Arc<Self>, reporter: Reporter) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            self.load_and_report(Prefetched::default(), &reporter).await;
        })
    }

    fn follow(self: Arc<Self>, reporter: Reporter, hangups: watch::Receiver<()>) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let keep_copy = async {
                if let Some(copy) = &self.loader.location.copy {
                    copy.keep(&display_name(self.lowering().url()), &reporter).await;
                }
            };
            tokio::join!(self.keep_loaded(&reporter, hangups), keep_copy);
        })
    }
}

impl SpecFollower {
    pub fn new(location: SpecLocation, cores: Arc<Semaphore>) -> Self {
        Self { loader: SpecLoader::new(location, cores).into(), latest: Mutex::default(), fallback: Mutex::default() }
    }

    pub fn latest(&self) -> Option<Arc<dyn Any + Send + Sync>> {
        self.latest.lock().clone()
    }

    fn lowering(&self) -> &Lowering {
        &self.loader.location.lowering
    }

    async fn keep_loaded(&self, reporter: &Reporter, mut hangups: watch::Receiver<()>) {
        let mut backoff = BACKOFF;
        let mut last_load = LastLoad::default();
        if !reporter.has_tried() {
            last_load = self.load_and_report(Prefetched::default(), reporter).await;
        }
        loop {
            let prefetched = tokio::select! {
                () = files::changed(reporter.files()) => Prefetched::default(),
                changed = self.urls_changed(last_load, &mut backoff, &mut hangups, reporter) => changed,
            };
            last_load = self.load_and_report(prefetched, reporter).await;
        }
    }

    /// Polls the URLs, and returns when the spec is to be loaded again. For a local spec, that is never.
    async fn urls_changed(
        &self,
        mut last_load: LastLoad,
        backoff: &mut Backoff,
        hangups: &mut watch::Receiver<()>,
        reporter: &Reporter,
    ) -> Prefetched {
        let Some(fetcher) = &self.loader.location.fetcher else { return std::future::pending().await };
        let lacks_document = last_load.error.is_some() && !last_load.urls.failed.is_empty();
        let mut has_failed = last_load.error.is_some();
        loop {
            let pause = if has_failed {
                backoff.next_delay().min(fetcher.refresh)
            } else {
                *backoff = BACKOFF;
                fetcher.refresh
            };
            tokio::select! {
                () = tokio::time::sleep(with_jitter(pause)) => {}
                Ok(()) = hangups.changed() => {}
            }
            match fetcher.poll(&mut last_load.urls).await.at(self.lowering().key()) {
                Ok(Polled::Changed(prefetched)) => return prefetched,
                Ok(Polled::Unchanged) => {
                    has_failed = lacks_document;
                    match last_load.error.clone() {
                        Some(error) => self.report_failure(error, reporter).await,
                        None => reporter.report(Attempt::SameTools),
                    }
                }
                Err(error) => {
                    has_failed = true;
                    self.report_failure(error, reporter).await;
                }
            }
        }
    }

    async fn load_and_report(&self, prefetched: Prefetched, reporter: &Reporter) -> LastLoad {
        if *self.fallback.lock() == Fallback::Unusable {
            *self.fallback.lock() = Fallback::Untried;
        }
        let Load { mut spec, bytes, files, urls, documents } = self.load(prefetched, reporter).await;
        // A spec loads without a document that it refers to, but the copy has that too.
        let outage =
            urls.failed.values().find(|error| error.is_transient).map(|error| error.clone().at(self.lowering().key()));
        if let (Ok(_), Some(error)) = (&spec, &outage)
            && self.fall_back(error, reporter).await.is_some()
        {
            spec = Err(error.clone());
        }
        let error = spec.as_ref().err().cloned();
        match spec {
            Ok(spec) => {
                *self.fallback.lock() = Fallback::Needless;
                self.adopt(spec, bytes, Attempt::NewTools, reporter);
                if let (Some(copy), None) = (&self.loader.location.copy, outage) {
                    copy.propose(documents, now(), reporter);
                }
            }
            Err(error) => self.report_failure(error, reporter).await,
        }
        reporter.set_files(files);
        LastLoad { error, urls }
    }

    fn adopt(&self, spec: Lowered, bytes: usize, attempt: Attempt, reporter: &Reporter) {
        self.log_diagnostics(&spec);
        *self.latest.lock() = Some(spec.document);
        reporter.set_spec_size(bytes);
        reporter.report(attempt);
    }

    async fn report_failure(&self, error: ConfigError, reporter: &Reporter) {
        let error = match self.fall_back(&error, reporter).await {
            Some(fetched_at) => with_age_of_copy(&error, fetched_at),
            None => error,
        };
        reporter.report(Attempt::Failed(error));
    }

    /// Serves the copy because of `cause`, unless there is a spec. If the copy is in use, returns when it was fetched.
    async fn fall_back(&self, cause: &ConfigError, reporter: &Reporter) -> Option<u64> {
        let copy = self.loader.location.copy.as_ref()?;
        match *self.fallback.lock() {
            Fallback::Untried => {}
            Fallback::InUse { fetched_at } => return Some(fetched_at),
            Fallback::Unusable | Fallback::Needless => return None,
        }
        // If the database is down too, it is asked again with the host.
        let (documents, fetched_at) = copy.read().await.ok()??;
        let prefetched = documents.into_iter().map(|(url, body)| (url, Document { body, ..Document::default() }));
        let load = self.loader.lower_off_thread(prefetched.collect(), Network::Unused).await;
        match load.spec {
            Ok(spec) => {
                *self.fallback.lock() = Fallback::InUse { fetched_at };
                self.adopt(spec, load.bytes, Attempt::Replaced(with_age_of_copy(cause, fetched_at)), reporter);
                copy.propose(load.documents, fetched_at, reporter);
                Some(fetched_at)
            }
            Err(error) => {
                *self.fallback.lock() = Fallback::Unusable;
                let spec = display_name(self.lowering().url());
                tracing::warn!(target: "toolgate::spec", spec, "the copy in the database does not load: {error}");
                None
            }
        }
    }

    fn log_diagnostics(&self, loaded: &Lowered) {
        let spec = display_name(self.lowering().url());
        for skipped in &loaded.diagnostics.skipped {
            tracing::warn!(target: "toolgate::spec", spec, "skipped {skipped}");
        }
        for warning in &loaded.diagnostics.warnings {
            tracing::warn!(target: "toolgate::spec", spec, "{warning}");
        }
    }

    async fn load(&self, mut prefetched: Prefetched, reporter: &Reporter) -> Load {
        let url = self.lowering().url();
        let mut _turn = None;
        if let Some(turns) = &self.loader.location.turns
            && is_http(url)
        {
            match tokio::time::timeout(TURN_TIMEOUT, turns.acquire()).await {
                Ok(turn) => _turn = turn.ok(),
                Err(_) => {
                    return Load::failed(
                        self.lowering(),
                        ConfigError::transient("the namespace's other specs are still loading"),
                    );
                }
            }
        }
        // The spec itself is fetched before a thread is taken, because a host that hangs would hold that thread.
        if is_http(url) && !prefetched.contains_key(url) {
            match self.get_spec(reporter).await {
                Ok(document) => prefetched.insert(url.clone(), document),
                Err(error) => return Load::failed(self.lowering(), error),
            };
        }
        self.loader.lower_off_thread(prefetched, Network::Used).await
    }

    async fn get_spec(&self, reporter: &Reporter) -> Result<Document, ConfigError> {
        let url = self.lowering().url();
        let mut fetch = pin!(self.loader.get(url));
        if let Ok(fetched) = tokio::time::timeout(PATIENCE, &mut fetch).await {
            return fetched;
        }
        let cause =
            ConfigError::transient(format!("{} has not answered yet", display_name(url))).at(self.lowering().key());
        tokio::join!(fetch, self.fall_back(&cause, reporter)).0
    }
}

fn with_age_of_copy(cause: &ConfigError, fetched_at: u64) -> ConfigError {
    let time = jiff::Timestamp::from_second(fetched_at.cast_signed()).unwrap_or_default();
    let message = format!("{}; the copy in the database is served, which was current at {time}", cause.message);
    ConfigError { message, ..cause.clone() }
}
