//! Loading a spec, and loading it again when one of its files or URLs changes.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use toolgate_core::BoxFuture;
use toolgate_core::backoff::{Backoff, with_jitter};
use toolgate_core::files::{self, Stamp};
use toolgate_core::settings::{ConfigError, Size};
use toolgate_openapi::{Fetch, Spec, SpecOptions, display_name};
use url::Url;

use super::feed::{Attempt, Follower, Reporter};
use super::spec_urls::{Document, Polled, Prefetched, SpecFetcher, UsedUrls, is_http};
use crate::load::cut_off::{CUT_OFF, Cut, Reading};

const BACKOFF: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(15));
const TURN_TIMEOUT: Duration = Duration::from_secs(30);

/// Where a spec's documents are, and how to get them.
pub struct SpecLocation {
    pub lowering: SpecOptions,
    /// `None` if neither the spec nor an overlay comes from a URL.
    pub fetcher: Option<SpecFetcher>,
    /// The documents that a resource brings along, by the URLs that stand for them.
    pub attached: HashMap<Url, Bytes>,
    /// Limits how many specs a namespace loads at once, as their sizes count only afterwards.
    pub turns: Option<Arc<Semaphore>>,
}

pub struct SpecFollower {
    location: SpecLocation,
    /// Limits how many specs are lowered at once.
    cores: Arc<Semaphore>,
    latest: Mutex<Option<Arc<Spec>>>,
    /// Each local overlay, as it last was in a load that succeeded.
    whole_overlays: Mutex<HashMap<Url, Overlay>>,
}

struct Overlay {
    stamp: Stamp,
    text: String,
}

impl Overlay {
    fn reading(&self) -> Reading<'_> {
        Reading { stamp: &self.stamp, text: &self.text }
    }
}

/// One load of the spec, with what it read.
struct Load {
    spec: Result<Spec, ConfigError>,
    bytes: usize,
    files: Vec<Stamp>,
    urls: UsedUrls,
}

/// What it takes to poll the URLs of the last load.
#[derive(Default)]
struct LastLoad {
    error: Option<ConfigError>,
    urls: UsedUrls,
}

impl Follower for SpecFollower {
    fn is_remote(&self) -> bool {
        self.location.fetcher.is_some()
    }

    fn read_files(self: Arc<Self>, reporter: Reporter) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            self.load_and_report(Prefetched::default(), &reporter).await;
        })
    }

    fn follow(self: Arc<Self>, reporter: Reporter, mut hangups: watch::Receiver<()>) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let mut backoff = BACKOFF;
            let mut last_load = LastLoad::default();
            if !reporter.has_tried() {
                last_load = self.load_and_report(Prefetched::default(), &reporter).await;
            }
            loop {
                let prefetched = tokio::select! {
                    () = files::changed(reporter.files()) => Prefetched::default(),
                    changed = self.urls_changed(last_load, &mut backoff, &mut hangups, &reporter) => changed,
                };
                last_load = self.load_and_report(prefetched, &reporter).await;
            }
        })
    }
}

impl SpecFollower {
    pub fn new(location: SpecLocation, cores: Arc<Semaphore>) -> Self {
        Self { location, cores, latest: Mutex::default(), whole_overlays: Mutex::default() }
    }

    pub fn latest(&self) -> Option<Arc<Spec>> {
        self.latest.lock().clone()
    }

    /// Polls the URLs, and returns when the spec is to be loaded again. For a local spec, that is never.
    async fn urls_changed(
        &self,
        mut last_load: LastLoad,
        backoff: &mut Backoff,
        hangups: &mut watch::Receiver<()>,
        reporter: &Reporter,
    ) -> Prefetched {
        let Some(fetcher) = &self.location.fetcher else { return std::future::pending().await };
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
            match fetcher.poll(&mut last_load.urls).await {
                Ok(Polled::Changed(prefetched)) => return prefetched,
                Ok(Polled::Unchanged) => {
                    has_failed = lacks_document;
                    reporter.report(last_load.error.clone().map_or(Attempt::SameTools, Attempt::Failed));
                }
                Err(error) => {
                    has_failed = true;
                    reporter.report(Attempt::Failed(error));
                }
            }
        }
    }

    async fn load_and_report(self: &Arc<Self>, prefetched: Prefetched, reporter: &Reporter) -> LastLoad {
        let load = self.load(prefetched).await;
        let error = load.spec.as_ref().err().cloned();
        match load.spec {
            Ok(spec) => {
                self.log_diagnostics(&spec);
                *self.latest.lock() = Some(Arc::new(spec));
                reporter.set_spec_size(load.bytes);
                reporter.report(Attempt::NewTools);
            }
            Err(error) => reporter.report(Attempt::Failed(error)),
        }
        reporter.set_files(load.files);
        LastLoad { error, urls: load.urls }
    }

    fn log_diagnostics(&self, loaded: &Spec) {
        let spec = display_name(&self.location.lowering.url);
        for skipped in &loaded.diagnostics.skipped {
            tracing::warn!(target: "toolgate::spec", spec, "skipped {skipped}");
        }
        for warning in &loaded.diagnostics.warnings {
            tracing::warn!(target: "toolgate::spec", spec, "{warning}");
        }
    }

    async fn load(self: &Arc<Self>, mut prefetched: Prefetched) -> Load {
        let url = &self.location.lowering.url;
        let mut _turn = None;
        if let Some(turns) = &self.location.turns
            && is_http(url)
        {
            match tokio::time::timeout(TURN_TIMEOUT, turns.acquire()).await {
                Ok(turn) => _turn = turn.ok(),
                Err(_) => {
                    return Load::failed(url, ConfigError::transient("the namespace's other specs are still loading"));
                }
            }
        }
        // The spec itself is fetched before a thread is taken, because a host that hangs would hold that thread.
        if is_http(url) && !prefetched.contains_key(url) {
            match self.get(url).await {
                Ok(document) => prefetched.insert(url.clone(), document),
                Err(error) => return Load::failed(url, error),
            };
        }
        let core = self.take_core().await;
        let follower = self.clone();
        match tokio::task::spawn_blocking(move || follower.lower(prefetched, core)).await {
            Ok(load) => load,
            Err(error) => Load::failed(url, ConfigError::new(format!("loading the spec failed: {error}"))),
        }
    }

    /// Blocks.
    fn lower(&self, prefetched: Prefetched, core: Option<OwnedSemaphorePermit>) -> Load {
        let mut reader = DocumentReader {
            follower: self,
            core,
            prefetched,
            bytes: 0,
            files: Vec::new(),
            urls: UsedUrls::default(),
            overlays: HashMap::default(),
        };
        let spec = Spec::load(&self.location.lowering, &mut reader);
        if spec.is_ok() {
            *self.whole_overlays.lock() = reader.overlays;
        }
        Load { spec, bytes: reader.bytes, files: reader.files, urls: reader.urls }
    }

    async fn take_core(&self) -> Option<OwnedSemaphorePermit> {
        self.cores.clone().acquire_owned().await.ok()
    }

    async fn get(&self, url: &Url) -> Result<Document, ConfigError> {
        match &self.location.fetcher {
            Some(fetcher) => fetcher.get(url).await,
            None => Err(ConfigError::new(format!("{} cannot be fetched", display_name(url)))),
        }
    }
}

impl Load {
    /// A load that got nothing from the spec at `url`, and so depends on that alone.
    fn failed(url: &Url, error: ConfigError) -> Self {
        let mut files = Vec::new();
        if url.scheme() == "file"
            && let Ok(path) = url.to_file_path()
        {
            files.push(Stamp::of(&path));
        }
        let mut urls = UsedUrls::default();
        urls.failed.insert(url.clone(), error.clone());
        Self { spec: Err(error.at("openapi")), bytes: 0, files, urls }
    }
}

/// Gives one load its documents, and notes where each came from.
struct DocumentReader<'a> {
    follower: &'a SpecFollower,
    core: Option<OwnedSemaphorePermit>,
    prefetched: Prefetched,
    bytes: usize,
    files: Vec<Stamp>,
    urls: UsedUrls,
    overlays: HashMap<Url, Overlay>,
}

impl Fetch for DocumentReader<'_> {
    fn fetch(&mut self, url: &Url, limit: Size) -> Result<Bytes, ConfigError> {
        let document = if let Some(attached) = self.follower.location.attached.get(url) {
            Ok(attached.clone())
        } else if url.scheme() == "file" {
            self.read_file(url, limit)
        } else if is_http(url) {
            self.read_url(url)
        } else {
            Err(ConfigError::new("the resource brings no such document"))
        }?;
        self.bytes += document.len();
        Ok(document)
    }
}

impl DocumentReader<'_> {
    fn read_file(&mut self, url: &Url, limit: Size) -> Result<Bytes, ConfigError> {
        let path = url.to_file_path().map_err(|()| ConfigError::new(format!("{url} is not a path")))?;
        let stamp = Stamp::of(&path);
        self.files.push(stamp.clone());
        let bytes = files::read(&path, limit.0)?;
        if self.follower.location.lowering.overlays.contains(url) {
            self.add_overlay(url, Overlay { stamp, text: String::from_utf8_lossy(&bytes).into_owned() })?;
        }
        Ok(bytes.into())
    }

    /// Refuses one that is cut off, which would bring back what its last actions take out.
    fn add_overlay(&mut self, url: &Url, overlay: Overlay) -> Result<(), ConfigError> {
        if let Some(whole) = self.follower.whole_overlays.lock().get(url)
            && Cut::between(whole.reading(), overlay.reading()) == Some(Cut::Prefix)
        {
            return Err(ConfigError::new(format!("{}: {CUT_OFF}", display_name(url))));
        }
        self.overlays.insert(url.clone(), overlay);
        Ok(())
    }

    fn read_url(&mut self, url: &Url) -> Result<Bytes, ConfigError> {
        let fetched = match self.prefetched.remove(url) {
            Some(document) => Ok(document),
            None => Handle::current().block_on(self.get_without_core(url)),
        };
        match fetched {
            Ok(document) => {
                self.urls.fetched.insert(url.clone(), document.version);
                Ok(document.body)
            }
            Err(error) => {
                self.urls.failed.insert(url.clone(), error.clone());
                Err(error)
            }
        }
    }

    /// Another spec may be lowered while this one waits for the network.
    async fn get_without_core(&mut self, url: &Url) -> Result<Document, ConfigError> {
        self.core = None;
        let fetched = self.follower.get(url).await;
        self.core = self.follower.take_core().await;
        fetched
    }
}
