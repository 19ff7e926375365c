//! One load of a spec: reading its documents, and lowering it off the threads that serve.

use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use toolgate_core::files::{self, Stamp};
use toolgate_core::settings::{ConfigError, Size};
use toolgate_openapi::{Fetch, display_name};
use url::Url;

use super::lowering::{Lowered, Lowering};
use super::spec_copy::{Documents, SpecCopy};
use super::spec_urls::{Document, Prefetched, SpecFetcher, UsedUrls, is_http};
use crate::load::cut_off::{CUT_OFF, Cut, Reading};

/// Where a spec's documents are, and how to get them.
pub struct SpecLocation {
    pub lowering: Lowering,
    /// `None` if no document comes from a URL.
    pub fetcher: Option<SpecFetcher>,
    /// `None` without a fetcher, or without a database.
    pub copy: Option<SpecCopy>,
    /// The documents that come with the configuration, by the URLs that stand for them.
    pub attached: HashMap<Url, Bytes>,
    /// Limits how many specs a namespace loads at once, as their sizes count only afterwards.
    pub turns: Option<Arc<Semaphore>>,
}

pub struct SpecLoader {
    pub location: SpecLocation,
    /// Limits how many specs are lowered at once.
    cores: Arc<Semaphore>,
    /// Each local overlay, as it last was in a load that succeeded.
    whole_overlays: Mutex<HashMap<Url, Overlay>>,
}

/// Whether a load may fetch what it has not been given.
#[derive(Clone, Copy, PartialEq)]
pub enum Network {
    Used,
    Unused,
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
pub struct Load {
    pub spec: Result<Lowered, ConfigError>,
    pub bytes: usize,
    pub files: Vec<Stamp>,
    pub urls: UsedUrls,
    /// Empty unless the spec has a copy.
    pub documents: Documents,
}

impl SpecLoader {
    pub fn new(location: SpecLocation, cores: Arc<Semaphore>) -> Self {
        Self { location, cores, whole_overlays: Mutex::default() }
    }

    pub async fn lower_off_thread(self: &Arc<Self>, prefetched: Prefetched, network: Network) -> Load {
        let core = self.take_core().await;
        let loader = self.clone();
        let lowered = tokio::task::spawn_blocking(move || loader.lower(prefetched, network, core)).await;
        lowered.unwrap_or_else(|error| {
            Load::failed(&self.location.lowering, ConfigError::new(format!("loading the spec failed: {error}")))
        })
    }

    /// Blocks.
    fn lower(&self, prefetched: Prefetched, network: Network, core: Option<OwnedSemaphorePermit>) -> Load {
        let mut reader = DocumentReader {
            loader: self,
            core,
            prefetched,
            network,
            documents: Documents::new(),
            bytes: 0,
            files: Vec::new(),
            urls: UsedUrls::default(),
            overlays: HashMap::default(),
        };
        let spec = self.location.lowering.run(&mut reader);
        if spec.is_ok() {
            *self.whole_overlays.lock() = reader.overlays;
        }
        Load { spec, bytes: reader.bytes, files: reader.files, urls: reader.urls, documents: reader.documents }
    }

    async fn take_core(&self) -> Option<OwnedSemaphorePermit> {
        self.cores.clone().acquire_owned().await.ok()
    }

    pub async fn get(&self, url: &Url) -> Result<Document, ConfigError> {
        match &self.location.fetcher {
            Some(fetcher) => fetcher.get(url).await,
            None => Err(ConfigError::new(format!("{} cannot be fetched", display_name(url)))),
        }
    }
}

impl Load {
    /// A load that got nothing from its main document, and so depends on that alone.
    pub fn failed(lowering: &Lowering, error: ConfigError) -> Self {
        let url = lowering.url();
        let mut files = Vec::new();
        if url.scheme() == "file"
            && let Ok(path) = url.to_file_path()
        {
            files.push(Stamp::of(&path));
        }
        let mut urls = UsedUrls::default();
        urls.failed.insert(url.clone(), error.clone());
        Self { spec: Err(error.at(lowering.key())), bytes: 0, files, urls, documents: Documents::new() }
    }
}

/// Gives one load its documents, and notes where each came from.
struct DocumentReader<'a> {
    loader: &'a SpecLoader,
    core: Option<OwnedSemaphorePermit>,
    prefetched: Prefetched,
    network: Network,
    documents: Documents,
    bytes: usize,
    files: Vec<Stamp>,
    urls: UsedUrls,
    overlays: HashMap<Url, Overlay>,
}

impl Fetch for DocumentReader<'_> {
    fn fetch(&mut self, url: &Url, limit: Size) -> Result<Bytes, ConfigError> {
        let document = if let Some(attached) = self.loader.location.attached.get(url) {
            Ok(attached.clone())
        } else if url.scheme() == "file" {
            self.read_file(url, limit)
        } else if is_http(url) {
            self.read_url(url, limit)
        } else {
            Err(ConfigError::new("no such document comes with the spec"))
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
        if self.loader.location.lowering.is_overlay(url) {
            self.add_overlay(url, Overlay { stamp, text: String::from_utf8_lossy(&bytes).into_owned() })?;
        }
        Ok(bytes.into())
    }

    /// Refuses one that is cut off, which would bring back what its last actions take out.
    fn add_overlay(&mut self, url: &Url, overlay: Overlay) -> Result<(), ConfigError> {
        if let Some(whole) = self.loader.whole_overlays.lock().get(url)
            && Cut::between(whole.reading(), overlay.reading()) == Some(Cut::Prefix)
        {
            return Err(ConfigError::new(format!("{}: {CUT_OFF}", display_name(url))));
        }
        self.overlays.insert(url.clone(), overlay);
        Ok(())
    }

    fn read_url(&mut self, url: &Url, limit: Size) -> Result<Bytes, ConfigError> {
        let fetched = match self.prefetched.remove(url) {
            // The limit may have been lowered since the copy was made.
            Some(document) if self.network == Network::Unused && document.body.len() > limit.0 => {
                Err(ConfigError::new(format!("{} is larger than {limit}", display_name(url))))
            }
            Some(document) => Ok(document),
            None if self.network == Network::Unused => {
                Err(ConfigError::new(format!("the copy lacks {}", display_name(url))))
            }
            None => Handle::current().block_on(self.get_without_core(url)),
        };
        match fetched {
            Ok(document) => {
                self.urls.fetched.insert(url.clone(), document.version);
                if self.loader.location.copy.is_some() {
                    self.documents.insert(url.clone(), document.body.clone());
                }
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
        let fetched = self.loader.get(url).await;
        self.core = self.loader.take_core().await;
        fetched
    }
}
