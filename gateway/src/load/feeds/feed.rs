//! What the supervisor knows of anything that can change the tools of a source.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};
use tokio_util::task::AbortOnDropHandle;
use toolgate_core::files::Stamp;
use toolgate_core::settings::ConfigError;
use toolgate_core::{BoxFuture, unique_id};

use crate::load::events::{Event, Events};

/// Does the work of one kind of feed.
pub trait Follower: Send + Sync + 'static {
    /// Whether something other than the configuration and its local files decides what the tools are.
    fn is_remote(&self) -> bool;

    /// Makes the first attempt of a feed that is not remote, before it is known whether its configuration is adopted.
    /// It may only read local files.
    fn read_files(self: Arc<Self>, _reporter: Reporter) -> BoxFuture<'static, ()> {
        Box::pin(async {})
    }

    /// Keeps the tools current until the future is dropped. `hangups` tells of each SIGHUP.
    fn follow(self: Arc<Self>, reporter: Reporter, hangups: watch::Receiver<()>) -> BoxFuture<'static, ()>;
}

/// A follower, and how it has fared. It does nothing until it is started, and stops when it is dropped.
pub struct Feed {
    id: u64,
    follower: Arc<dyn Follower>,
    status: watch::Sender<Status>,
    /// A first attempt that began before the feed was started.
    first_read: Mutex<Option<AbortOnDropHandle<()>>>,
    task: OnceLock<AbortOnDropHandle<()>>,
}

#[derive(Default)]
struct Status {
    /// Zero until the first attempt has ended. It grows with each change of the tools or of the error.
    version: u64,
    /// The version that brought the present tools.
    tools_version: u64,
    /// The latest version whose tools some server has accepted.
    served_version: u64,
    /// Why the latest attempt failed.
    error: Option<ConfigError>,
    /// The local files that the latest attempt read, or could not.
    files: Vec<Stamp>,
    spec_bytes: usize,
}

/// The size of the documents that a feed last made tools of.
#[derive(Clone, Copy)]
pub struct SpecSize {
    /// Equal for servers that share the spec.
    pub feed: u64,
    pub bytes: usize,
}

impl Feed {
    pub fn new(follower: Arc<dyn Follower>) -> Self {
        Self {
            id: unique_id(),
            follower,
            status: watch::Sender::default(),
            first_read: Mutex::default(),
            task: OnceLock::new(),
        }
    }

    pub fn is_remote(&self) -> bool {
        self.follower.is_remote()
    }

    pub fn version(&self) -> u64 {
        self.status.borrow().version
    }

    /// Says that a server has accepted the tools that the feed had at `version`.
    pub fn note_served(&self, version: u64) {
        if self.status.borrow().served_version < version {
            self.status.send_modify(|status| status.served_version = status.served_version.max(version));
        }
    }

    pub fn spec_size(&self) -> SpecSize {
        SpecSize { feed: self.id, bytes: self.status.borrow().spec_bytes }
    }

    pub fn has_tried(&self) -> bool {
        self.version() > 0
    }

    pub fn error(&self) -> Option<ConfigError> {
        self.status.borrow().error.clone()
    }

    pub fn files(&self) -> Vec<Stamp> {
        self.status.borrow().files.clone()
    }

    /// Makes the first attempt of a local feed without starting it. The attempt goes on if this future is dropped.
    pub async fn read_files(&self) {
        if self.task.get().is_none() && !self.is_remote() && !self.has_tried() {
            let reporter = Reporter { status: self.status.clone(), events: None };
            let read = self.follower.clone().read_files(reporter);
            let (done, ended) = oneshot::channel();
            let task = tokio::spawn(async move {
                read.await;
                let _ = done.send(());
            });
            *self.first_read.lock() = Some(AbortOnDropHandle::new(task));
            let _ = ended.await;
        }
    }

    /// Returns once the first attempt has ended.
    pub async fn tried(&self) {
        let _ = self.status.subscribe().wait_for(|status| status.version > 0).await;
    }

    /// If the files of a running feed have changed, returns only once it has read them again.
    pub async fn caught_up(&self) {
        let files = self.files();
        if self.task.get().is_some() && files.iter().any(Stamp::has_changed) {
            let _ = self.status.subscribe().wait_for(|status| status.files != files).await;
        }
    }
}

/// Connects feeds to the supervisor.
pub struct FeedStarter {
    events: Events,
    hangups: watch::Sender<()>,
}

impl FeedStarter {
    pub fn new(events: Events) -> Self {
        Self { events, hangups: watch::Sender::new(()) }
    }

    /// Gives `feed` a task of its own, so that a slow one holds up no other. A feed that is running is left alone.
    pub fn start(&self, feed: &Feed) {
        feed.task.get_or_init(|| {
            let reporter = Reporter { status: feed.status.clone(), events: Some(self.events.clone()) };
            let follow = feed.follower.clone().follow(reporter, self.hangups.subscribe());
            let first_read = feed.first_read.lock().take();
            let (events, had_tried) = (self.events.clone(), feed.has_tried());
            AbortOnDropHandle::new(tokio::spawn(async move {
                if let Some(first_read) = first_read {
                    let _ = first_read.await;
                    if !had_tried {
                        events.send(Event::FeedChanged);
                    }
                }
                follow.await;
            }))
        });
    }

    /// Has every spec URL checked now.
    pub fn hang_up(&self) {
        self.hangups.send_replace(());
    }
}

/// How an attempt of a follower ended.
pub enum Attempt {
    NewTools,
    SameTools,
    /// Any tools from before stay in use.
    Failed(ConfigError),
    /// It failed, and tools from elsewhere stand in.
    Replaced(ConfigError),
}

/// The follower's side of a [`Feed`].
pub struct Reporter {
    status: watch::Sender<Status>,
    /// `None` before the feed is started, when the supervisor itself waits for the attempt.
    events: Option<Events>,
}

impl Reporter {
    /// Tells the supervisor, unless there is nothing new.
    pub fn report(&self, attempt: Attempt) {
        let has_new_tools = matches!(attempt, Attempt::NewTools | Attempt::Replaced(_));
        let error = match attempt {
            Attempt::Failed(error) | Attempt::Replaced(error) => Some(error),
            Attempt::NewTools | Attempt::SameTools => None,
        };
        if !has_new_tools && self.has_tried() && self.status.borrow().error == error {
            return;
        }
        self.status.send_modify(|status| {
            status.version += 1;
            status.error = error;
            if has_new_tools {
                status.tools_version = status.version;
            }
        });
        if let Some(events) = &self.events {
            events.send(Event::FeedChanged);
        }
    }

    /// Call this before [`Reporter::report`], so that new tools are never seen without their size.
    pub fn set_spec_size(&self, bytes: usize) {
        self.status.send_modify(|status| status.spec_bytes = bytes);
    }

    /// Call this after [`Reporter::report`], because whoever sees the new files takes their content to be loaded.
    pub fn set_files(&self, files: Vec<Stamp>) {
        self.status.send_modify(|status| status.files = files);
    }

    pub fn files(&self) -> Vec<Stamp> {
        self.status.borrow().files.clone()
    }

    pub fn has_tried(&self) -> bool {
        self.status.borrow().version > 0
    }

    pub fn has_failed(&self) -> bool {
        self.status.borrow().error.is_some()
    }

    pub fn tools_version(&self) -> u64 {
        self.status.borrow().tools_version
    }

    /// Whether the tools of `version` are the present ones, and some server has accepted them.
    pub fn is_served(&self, version: u64) -> bool {
        let status = self.status.borrow();
        status.tools_version == version && status.served_version >= version
    }

    pub fn changes(&self) -> Changes {
        Changes(self.status.subscribe())
    }
}

/// Tells when an answer of a [`Reporter`] may have changed.
pub struct Changes(watch::Receiver<Status>);

impl Changes {
    pub async fn next(&mut self) {
        let _ = self.0.changed().await;
    }
}
