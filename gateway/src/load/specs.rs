//! Keeping specs loaded and fresh. Each has a task of its own, so a slow one holds up no other.

mod file_watch;

use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use file_watch::FileWatch;
use foldhash::HashMap;
use http::header::{ETAG, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED, LOCATION};
use http::{HeaderMap, Method, StatusCode};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use toolgate_core::backoff::{Backoff, with_jitter};
use toolgate_core::crypto::digest;
use toolgate_core::files;
use toolgate_core::files::Stamp;
use toolgate_core::interner::Interner;
use toolgate_core::settings::{At, ConfigError, Size};
use toolgate_openapi::{Fetch, Lowering, Spec, display_name};
use toolgate_upstream::{Outgoing, Upstream};
use url::Url;

use super::{Event, Events};
use crate::cli::serve::off_thread;

const LONGEST_CATCH_UP: Duration = Duration::from_secs(3);
const RETRIES: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(15));

/// How a spec's URLs are fetched.
pub struct Remote {
    /// With the source's `spec_headers`, for the spec's own origin only.
    pub at_origin: Upstream,
    pub elsewhere: Upstream,
    pub refresh: Duration,
    /// Equal only for sources that would get the same answers.
    pub identity: String,
}

#[derive(Clone, Default)]
pub struct SpecState {
    /// The last one that loaded.
    pub spec: Option<Arc<Spec>>,
    /// Why the latest attempt failed.
    pub error: Option<ConfigError>,
    /// Zero until the first attempt has ended.
    pub version: u64,
}

/// One spec, shared by the servers that use it. Its task ends when the last of them lets go.
pub struct SpecSlot {
    state: watch::Sender<SpecState>,
    /// The files that the state was made from.
    files: watch::Sender<Vec<Stamp>>,
    pub is_remote: bool,
}

impl SpecSlot {
    pub fn state(&self) -> SpecState {
        self.state.borrow().clone()
    }

    pub fn version(&self) -> u64 {
        self.state.borrow().version
    }

    pub async fn tried(&self) {
        let _ = self.state.subscribe().wait_for(|state| state.version > 0).await;
    }

    /// Blocks until a change of its files has been loaded. A server and its spec often change together, as in one
    /// ConfigMap, and the new rules may be wrong for the old tools.
    fn catch_up(&self) {
        let mut files = self.files.subscribe();
        let is_behind = files.borrow_and_update().iter().any(Stamp::has_changed);
        let loaded = async { tokio::time::timeout(LONGEST_CATCH_UP, files.changed()).await };
        if is_behind && Handle::current().block_on(loaded).is_err() {
            // Its other servers need not wait as well.
            self.files.send_replace(Vec::new());
        }
    }
}

pub struct Specs {
    slots: Interner<(Lowering, String), SpecSlot>,
    /// Lowering takes memory as well as time, so only so many run at once.
    cores: Arc<Semaphore>,
    file_watch: FileWatch,
    hangups: watch::Sender<()>,
    events: Events,
}

impl Specs {
    pub fn new(events: Events) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, |count| count.get().min(4));
        Self {
            slots: Interner::default(),
            cores: Arc::new(Semaphore::new(cores)),
            file_watch: FileWatch::start(),
            hangups: watch::Sender::new(()),
            events,
        }
    }

    /// `given` are documents that are at hand, by the URLs that stand for them. This may block.
    pub fn slot(&self, lowering: Lowering, remote: Option<Remote>, given: HashMap<Url, Bytes>) -> Arc<SpecSlot> {
        let identity = remote.as_ref().map(|remote| remote.identity.clone()).unwrap_or_default();
        let mut fresh = None;
        let slot = self.slots.get_or_make((lowering.clone(), identity), || {
            let slot = SpecSlot {
                state: watch::Sender::default(),
                files: watch::Sender::default(),
                is_remote: remote.is_some(),
            };
            let (cores, file_watch, events) = (self.cores.clone(), self.file_watch.clone(), self.events.clone());
            fresh = Some(Watcher { lowering, remote, given, cores, file_watch, events });
            slot
        });
        match fresh {
            Some(watcher) => {
                let mut state = slot.state.subscribe();
                let slot_is_dropped = async move { while state.changed().await.is_ok() {} };
                let run = Arc::new(watcher).run(Arc::downgrade(&slot), self.hangups.subscribe());
                tokio::spawn(async {
                    tokio::select! {
                        () = run => {}
                        () = slot_is_dropped => {}
                    }
                });
            }
            None => slot.catch_up(),
        }
        slot
    }

    /// Has every spec URL checked now.
    pub fn check_all(&self) {
        self.hangups.send_replace(());
    }
}

struct Watcher {
    lowering: Lowering,
    remote: Option<Remote>,
    given: HashMap<Url, Bytes>,
    cores: Arc<Semaphore>,
    file_watch: FileWatch,
    events: Events,
}

/// What a load read, to tell when to load again.
#[derive(Default)]
struct Inputs {
    files: Vec<Stamp>,
    urls: HashMap<Url, Seen>,
    /// Bodies that have been fetched for the next load.
    fetched: HashMap<Url, (Seen, Bytes)>,
    /// The URLs that could not be fetched, and why.
    gaps: HashMap<Url, ConfigError>,
}

#[derive(Clone, Default)]
struct Seen {
    conditions: HeaderMap,
    digest: [u8; 32],
}

impl Watcher {
    async fn run(self: Arc<Self>, slot: Weak<SpecSlot>, mut hangups: watch::Receiver<()>) {
        let (mut inputs, mut retries) = (Inputs::default(), RETRIES);
        loop {
            let loaded;
            (loaded, inputs) = self.clone().load(inputs.fetched).await;
            let load_error = loaded.as_ref().err().cloned();
            self.publish(&slot, loaded.map(Some));
            slot.upgrade().inspect(|slot| _ = slot.files.send_replace(inputs.files.clone()));
            let files_change = self.file_watch.changed(std::mem::take(&mut inputs.files));
            let urls_change = async {
                let Some(Remote { refresh, .. }) = self.remote else { return std::future::pending().await };
                let lacks_document = load_error.is_some() && !inputs.gaps.is_empty();
                let mut has_failed = load_error.is_some();
                loop {
                    let pause = if has_failed { retries.pause().min(refresh) } else { refresh };
                    if !has_failed {
                        retries = RETRIES;
                    }
                    if let Ok(Err(_loader_is_gone)) = tokio::time::timeout(with_jitter(pause), hangups.changed()).await
                    {
                        return std::future::pending().await;
                    }
                    let polled = self.poll(&mut inputs).await;
                    if matches!(polled, Ok(true)) {
                        return;
                    }
                    has_failed = polled.is_err() || lacks_document;
                    self.publish(&slot, polled.and(load_error.clone().map_or(Ok(None), Err)));
                }
            };
            tokio::select! {
                () = files_change => {}
                () = urls_change => {}
            }
        }
    }

    /// `Ok(None)` says that the spec in hand is still current.
    fn publish(&self, slot: &Weak<SpecSlot>, outcome: Result<Option<Spec>, ConfigError>) {
        let Some(slot) = slot.upgrade() else { return };
        let (spec, error) = outcome.map_or_else(|error| (None, Some(error)), |spec| (spec, None));
        if spec.is_none() && slot.state.borrow().error == error {
            return;
        }
        for (loaded, spec) in spec.iter().map(|loaded| (loaded, display_name(&self.lowering.url))) {
            loaded
                .diagnostics
                .skipped
                .iter()
                .for_each(|why| tracing::warn!(target: "toolgate::spec", spec, "skipped {why}"));
            loaded
                .diagnostics
                .warnings
                .iter()
                .for_each(|warning| tracing::warn!(target: "toolgate::spec", spec, "{warning}"));
        }
        slot.state.send_modify(|state| {
            *state = SpecState { spec: spec.map(Arc::new).or(state.spec.take()), error, version: state.version + 1 };
        });
        self.events.send(Event::SpecChanged);
    }

    async fn load(self: Arc<Self>, mut fetched: HashMap<Url, (Seen, Bytes)>) -> (Result<Spec, ConfigError>, Inputs) {
        let url = &self.lowering.url;
        let with_gap = |mistake: ConfigError| {
            let gaps = [(url.clone(), mistake.clone())].into_iter().collect();
            let files = url.to_file_path().iter().filter(|_| url.scheme() == "file").map(|it| Stamp::of(it)).collect();
            (Err(mistake.at("openapi")), Inputs { files, gaps, ..Inputs::default() })
        };
        // Fetched before a thread is taken: a host that hangs would hold it.
        if url.scheme().starts_with("http") && !fetched.contains_key(url) {
            match self.get(url, &Seen::default()).await {
                Ok(body) => fetched.extend(body.map(|body| (url.clone(), body))),
                Err(mistake) => return with_gap(mistake),
            }
        }
        let core = self.cores.clone().acquire_owned().await.ok();
        let watcher = self.clone();
        let lower = tokio::task::spawn_blocking(move || {
            let mut fetcher = Fetcher { watcher: &watcher, core, inputs: Inputs { fetched, ..Inputs::default() } };
            let loaded = Spec::load(&watcher.lowering, &mut fetcher);
            fetcher.inputs.fetched.clear();
            (loaded, fetcher.inputs)
        });
        lower.await.unwrap_or_else(|error| with_gap(ConfigError::new(format!("loading the spec failed: {error}"))))
    }

    /// Whether to load again.
    async fn poll(&self, inputs: &mut Inputs) -> Result<bool, ConfigError> {
        inputs.fetched.clear();
        for (url, known) in &inputs.gaps {
            match self.get(url, &Seen::default()).await {
                Err(mistake) if mistake == *known => {}
                Err(_) => return Ok(true),
                Ok(body) => inputs.fetched.extend(body.map(|body| (url.clone(), body))),
            }
        }
        for (url, seen) in &mut inputs.urls {
            match self.get(url, seen).await.at("openapi")? {
                Some((now, body)) if now.digest != seen.digest => _ = inputs.fetched.insert(url.clone(), (now, body)),
                Some((now, _)) => *seen = now,
                None => {}
            }
        }
        Ok(!inputs.fetched.is_empty())
    }

    /// `None` if the server says that nothing has changed since `seen`.
    async fn get(&self, url: &Url, seen: &Seen) -> Result<Option<(Seen, Bytes)>, ConfigError> {
        let name = display_name(url);
        let remote = self.remote.as_ref().ok_or_else(|| format!("{name} cannot be fetched"))?;
        let is_at_origin =
            url.origin() == self.lowering.url.origin() || !self.lowering.url.scheme().starts_with("http");
        let mut request = Outgoing::new(Method::GET, url.as_str());
        request.headers = seen.conditions.clone();
        let reply = if is_at_origin { &remote.at_origin } else { &remote.elsewhere }.fetch(request).await;
        let reply = reply.map_err(|why| ConfigError::transient(format!("cannot fetch {name}: {why}")))?;
        let answered = format!("cannot fetch {name}: the server answered {}", reply.status);
        match reply.status {
            StatusCode::NOT_MODIFIED if !seen.conditions.is_empty() => Ok(None),
            status if status.is_success() => {
                let conditions = [(ETAG, IF_NONE_MATCH), (LAST_MODIFIED, IF_MODIFIED_SINCE)].into_iter();
                // Copied, because a header's value would keep the connection's whole buffer alive.
                let copy = |value: &http::HeaderValue| http::HeaderValue::from_bytes(value.as_bytes()).ok();
                let conditions =
                    conditions.filter_map(|(given, asked)| Some((asked, copy(reply.headers.get(given)?)?))).collect();
                let body = reply.body.clone();
                let digest = off_thread(move || Ok(digest(&[&body]))).await?;
                Ok(Some((Seen { conditions, digest }, reply.body)))
            }
            StatusCode::NOT_FOUND | StatusCode::GONE => Err(answered.into()),
            status if status.is_redirection() => {
                let target = reply.headers.get(LOCATION).and_then(|value| url.join(value.to_str().ok()?).ok());
                let target = target.as_ref().map(display_name).unwrap_or_default();
                Err(format!("{answered}, to {target}; redirects are followed only within an origin, so name that URL")
                    .into())
            }
            _ => Err(ConfigError::transient(answered)),
        }
    }
}

struct Fetcher<'a> {
    watcher: &'a Watcher,
    core: Option<OwnedSemaphorePermit>,
    inputs: Inputs,
}

impl Fetch for Fetcher<'_> {
    fn fetch(&mut self, url: &Url, limit: Size) -> Result<Bytes, ConfigError> {
        if let Some(given) = self.watcher.given.get(url) {
            return Ok(given.clone());
        }
        if !matches!(url.scheme(), "file" | "http" | "https") {
            return Err(ConfigError::new("the resource brings no such document"));
        }
        if url.scheme() == "file" {
            let path = url.to_file_path().map_err(|()| format!("{url} is not a path"))?;
            self.inputs.files.push(Stamp::of(&path));
            return Ok(files::read(&path, limit.0)?.into());
        }
        let fetched = self.inputs.fetched.remove(url).map(|body| Ok(Some(body))).unwrap_or_else(|| {
            self.core = None;
            Handle::current().block_on(async {
                let fetched = self.watcher.get(url, &Seen::default()).await;
                self.core = self.watcher.cores.clone().acquire_owned().await.ok();
                fetched
            })
        });
        let (seen, body) =
            fetched.inspect_err(|why| _ = self.inputs.gaps.insert(url.clone(), why.clone()))?.unwrap_or_default();
        self.inputs.urls.insert(url.clone(), seen);
        Ok(body)
    }
}
