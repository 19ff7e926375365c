//! An MCP server as a child process. It is started when needed, and again after it has ended.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWriteExt};
use tokio::sync::{mpsc, watch};
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead};
use toolgate_core::json::excerpt;
use toolgate_core::settings::{SecretValue, Size, WordOr};
use toolgate_core::unique_id;
use toolgate_upstream::{Failure, mask};

use super::demux::Demux;
use super::message::{Fault, Message};

/// How long a child gets after the end of its input, and then after SIGTERM.
const GRACE: Duration = Duration::from_secs(2);
/// For what a child wrote before it ended. The pipe stays open if a process that it started has it too.
const LAST_WORDS: Duration = Duration::from_millis(250);

/// Each child holds a receiver until it has ended.
static STOPPING: LazyLock<watch::Sender<()>> = LazyLock::new(Default::default);

/// Stops every child process in good order, for a program that is about to end. Without this they are killed.
pub async fn stop_children() {
    STOPPING.send_replace(());
    let _ = tokio::time::timeout(3 * GRACE, STOPPING.closed()).await;
}

pub struct Command {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub folder: PathBuf,
    /// All that it gets, besides `PATH`.
    pub environment: Vec<(String, WordOr<String, SecretValue>)>,
}

pub(super) struct Child {
    command: Command,
    line_limit: Size,
    running: Mutex<Option<Running>>,
}

/// Dropping it closes the child's input, and so stops the child.
#[derive(Clone)]
pub(super) struct Running {
    pub generation: u64,
    input: mpsc::Sender<Bytes>,
}

impl Running {
    pub async fn send(&self, message: Bytes) -> Result<(), Fault> {
        self.input.send(message).await.map_err(|_| Fault::Stale)
    }
}

impl Child {
    pub fn new(command: Command, line_limit: Size) -> Self {
        Self { command, line_limit, running: Mutex::new(None) }
    }

    pub fn program(&self) -> String {
        self.command.program.display().to_string()
    }

    /// The process, if it is the one of `generation`. Without one, a process is started if there is none.
    pub fn process(&self, generation: Option<u64>, board: &Arc<Demux>, server: &str) -> Result<Running, Fault> {
        let mut running = self.running.lock();
        match (running.as_ref().filter(|it| !it.input.is_closed()), generation) {
            (Some(process), _) if generation.is_none_or(|it| it == process.generation) => Ok(process.clone()),
            (_, Some(_)) => Err(Fault::Stale),
            (_, None) => {
                let started = self.start(board.clone(), server.to_owned());
                let started = started
                    .map_err(|error| Failure::Unreachable(format!("cannot start {}: {error}", self.program())))?;
                Ok(running.insert(started).clone())
            }
        }
    }

    fn start(&self, board: Arc<Demux>, server: String) -> std::io::Result<Running> {
        let mut command = tokio::process::Command::new(&self.command.program);
        command.args(&self.command.arguments).current_dir(&self.command.folder).env_clear();
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        let mut secrets = Vec::new();
        for (name, value) in &self.command.environment {
            match value {
                WordOr::Word(text) => command.env(name, text),
                WordOr::Other(secret) => command.env(name, &**secrets.push_mut(secret.expose())),
            };
        }
        // A group of its own, so that what it starts is stopped with it.
        #[cfg(unix)]
        command.process_group(0);
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
        let (Some(mut stdin), Some(stdout), Some(stderr)) =
            (process.stdin.take(), process.stdout.take(), process.stderr.take())
        else {
            return Err(std::io::ErrorKind::BrokenPipe.into());
        };
        let (input, mut queued) = mpsc::channel::<Bytes>(64);
        let (replies, limit, program) = (input.downgrade(), self.line_limit, self.program());
        let (generation, group, mut stopping) = (unique_id(), Group(process.id()), STOPPING.subscribe());
        tokio::spawn(log_lines(stderr, secrets.clone(), server.clone()));
        tokio::spawn(async move {
            let write = async {
                while let Some(message) = queued.recv().await {
                    stdin.write_all(&toolgate_core::json::as_line(&message)).await?;
                }
                Ok::<_, std::io::Error>(())
            };
            let read = async {
                let mut lines = lines(stdout, limit.0);
                while let Some(line) = lines.next().await {
                    let Ok(line) = line else { return format!("sent a line over the limit of {limit}") };
                    for message in Message::parse_all(&mask(line, &secrets)) {
                        board.route(message).zip(replies.upgrade()).map(|(reply, input)| input.try_send(reply));
                    }
                }
                "has ended".to_owned()
            };
            let failure = tokio::select! {
                written = write => written.err().map(|_| "takes no more input".to_owned()),
                why = read => Some(why),
                () = process.wait().then(|_| tokio::time::sleep(LAST_WORDS)) => Some("has ended".to_owned()),
                _ = stopping.changed() => None,
            };
            // In this order, so that no request can slip in after the hang-up.
            drop((queued, stdin));
            board.hang_up(generation);
            let status = stop(&mut process, group).await;
            failure.inspect(|why| {
                tracing::warn!(server, program, status, "the MCP server {why}; it will be started again")
            });
        });
        Ok(Running { generation, input })
    }
}

fn lines(
    output: impl AsyncRead,
    limit: usize,
) -> impl futures_util::Stream<Item = Result<Bytes, AnyDelimiterCodecError>> {
    FramedRead::new(output, AnyDelimiterCodec::new_with_max_length(b"\n".to_vec(), Vec::new(), limit))
}

async fn log_lines(stderr: impl AsyncRead + Unpin, secrets: Vec<Arc<str>>, server: String) {
    let mut lines = lines(stderr, 1 << 20);
    // After an error the stream pauses once and goes on, and a child must never block on a full pipe.
    let mut has_paused = false;
    loop {
        match lines.next().await {
            Some(Ok(line)) => tracing::info!(
                server,
                "stderr: {}",
                excerpt(String::from_utf8_lossy(&mask(line, &secrets)).trim_end(), 2000)
            ),
            Some(Err(AnyDelimiterCodecError::MaxChunkLengthExceeded)) => has_paused = true,
            None if std::mem::take(&mut has_paused) => {}
            _ => return,
        }
    }
}

/// A child's process group. Whatever is left of it is killed when this is dropped.
struct Group(Option<u32>);

impl Group {
    #[cfg(unix)]
    fn signal(&self, signal: rustix::process::Signal) {
        let group = self.0.and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?));
        group.map(|group| rustix::process::kill_process_group(group, signal));
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        #[cfg(unix)]
        self.signal(rustix::process::Signal::KILL);
    }
}

/// Returns how the child ended, unless it had to be killed.
async fn stop(process: &mut tokio::process::Child, group: Group) -> Option<String> {
    if tokio::time::timeout(GRACE, process.wait()).await.is_err() {
        #[cfg(unix)]
        group.signal(rustix::process::Signal::TERM);
    }
    tokio::time::timeout(GRACE, process.wait()).await.ok()?.ok().map(|status| status.to_string())
}
