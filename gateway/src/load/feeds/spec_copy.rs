//! The copy of a spec in the database, from which a replica starts while the spec's host is down.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout};
use toolgate_core::caller::now;
use toolgate_core::crypto::{digest, hex};
use url::Url;

use super::feed::Reporter;
use crate::identity::Directory;
use crate::store::database::{DatabaseError, ServerRef, SpecVersion};

const MAX_PACKED_BYTES: usize = 16 << 20;
const RENEWAL_INTERVAL: Duration = Duration::from_secs(3600);
/// How soon a write that failed is tried again, and a new key is noticed.
const CHECK_INTERVAL: Duration = Duration::from_secs(5);

/// What one load of a spec fetched.
pub type Documents = BTreeMap<Url, Bytes>;

pub struct SpecCopy {
    /// The same on every replica, and equal only for sources that may be given each other's documents.
    pub id: [u8; 32],
    owner: ServerRef,
    directory: Arc<Directory>,
    candidate: Mutex<Option<Candidate>>,
}

/// Documents that have loaded, and that no server has accepted yet.
struct Candidate {
    documents: Documents,
    fetched_at: u64,
    /// The first version of the feed that had their tools.
    feed_version: u64,
}

/// The documents that are in use, compressed.
struct Packed {
    bytes: Bytes,
    version: SpecVersion,
    feed_version: u64,
    stored_at: Option<Instant>,
}

impl SpecCopy {
    pub fn new(id: [u8; 32], owner: ServerRef, directory: Arc<Directory>) -> Self {
        Self { id, owner, directory, candidate: Mutex::default() }
    }

    /// Returns the documents, and when their host last gave them. `None` if there are none that can be opened.
    pub(super) async fn read(&self) -> Result<Option<(Documents, u64)>, DatabaseError> {
        if !self.directory.has_been_read() {
            // The key may be in a file beside the database.
            self.directory.catch_up().await?;
        }
        let Some((sealed, fetched_at)) = self.directory.database().spec(&hex(&self.id)).await? else { return Ok(None) };
        let (sealer, id) = (self.directory.sealer().clone(), self.id);
        let documents = spawn_blocking(move || unpack(&sealer.open(id, &sealed)?.content)).await;
        Ok(documents.ok().flatten().map(|documents| (documents, fetched_at)))
    }

    /// The documents become the copy once a server is served with the tools that `reporter` last told of.
    pub(super) fn propose(&self, documents: Documents, fetched_at: u64, reporter: &Reporter) {
        *self.candidate.lock() = Some(Candidate { documents, fetched_at, feed_version: reporter.tools_version() });
    }

    /// Keeps the copy current, and from expiring, until the future is dropped.
    pub(super) async fn keep(&self, name: &str, reporter: &Reporter) {
        let mut changes = reporter.changes();
        let mut in_use = None;
        let mut has_failed = false;
        loop {
            let accepted = self.candidate.lock().take_if(|candidate| reporter.is_served(candidate.feed_version));
            if let Some(candidate) = accepted {
                in_use = self.pack(candidate).await;
                if in_use.is_none() {
                    tracing::warn!(spec = name, "the spec is too large to be kept in the database");
                }
            }
            if let Some(packed) = &mut in_use {
                let outcome = self.store_if_due(name, packed, reporter).await;
                if let (Err(error), false) = (&outcome, has_failed) {
                    tracing::warn!(spec = name, "the spec is not kept in the database yet: {error}");
                }
                has_failed = outcome.is_err();
            }
            let _ = timeout(CHECK_INTERVAL, changes.next()).await;
        }
    }

    async fn pack(&self, Candidate { documents, fetched_at, feed_version }: Candidate) -> Option<Packed> {
        let id = hex(&self.id);
        let work = move || {
            let bytes = pack(&documents).ok().filter(|bytes| bytes.len() <= MAX_PACKED_BYTES)?;
            let version = SpecVersion { id, digest: hex(&digest(&[&bytes])), key_id: String::new(), fetched_at };
            Some(Packed { bytes: bytes.into_boxed_slice().into(), version, feed_version, stored_at: None })
        };
        spawn_blocking(work).await.ok()?
    }

    async fn store_if_due(&self, name: &str, packed: &mut Packed, reporter: &Reporter) -> Result<(), DatabaseError> {
        let sealer = self.directory.sealer().clone();
        let Some(key_id) = sealer.key_ids().next().map(str::to_owned) else { return Ok(()) };
        if reporter.tools_version() == packed.feed_version && !reporter.has_failed() {
            packed.version.fetched_at = now();
        }
        if key_id == packed.version.key_id && packed.stored_at.is_some_and(|time| time.elapsed() < RENEWAL_INTERVAL) {
            return Ok(());
        }
        packed.version.key_id = key_id;
        packed.stored_at = None;
        let database = self.directory.database();
        if !database.renew_spec(&packed.version).await? {
            let (bytes, id) = (packed.bytes.clone(), self.id);
            let Ok(sealed) = spawn_blocking(move || sealer.seal(id, &bytes)).await else { return Ok(()) };
            database.put_spec(&self.owner, &packed.version, &sealed).await?;
            tracing::info!(spec = name, "a new copy of the spec is in the database");
        }
        packed.stored_at = Some(Instant::now());
        Ok(())
    }
}

/// Each URL and each body follows its length.
fn pack(documents: &Documents) -> io::Result<Vec<u8>> {
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::fast());
    for part in documents.iter().flat_map(|(url, body)| [url.as_str().as_bytes(), body]) {
        encoder.write_all(&(part.len() as u64).to_be_bytes())?;
        encoder.write_all(part)?;
    }
    encoder.finish()
}

/// `packed` was sealed, so it is no larger unpacked than a spec that has been loaded.
fn unpack(packed: &[u8]) -> Option<Documents> {
    let mut bytes = Vec::new();
    DeflateDecoder::new(packed).read_to_end(&mut bytes).ok()?;
    let mut rest = Bytes::from(bytes);
    let mut documents = Documents::new();
    while !rest.is_empty() {
        let url = str::from_utf8(&next_part(&mut rest)?).ok()?.parse().ok()?;
        documents.insert(url, next_part(&mut rest)?);
    }
    Some(documents)
}

fn next_part(rest: &mut Bytes) -> Option<Bytes> {
    let length = usize::try_from(rest.try_get_u64().ok()?).ok()?;
    (length <= rest.len()).then(|| rest.split_to(length))
}
