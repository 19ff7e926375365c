//! An MCP server as a child process, with one message on each line. It is started when needed, and again after it has
//! ended.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};
use toolgate_core::json::{as_line, excerpt};
use toolgate_core::memory::Share;
use toolgate_core::settings::Size;
use toolgate_core::unique_id;
use toolgate_upstream::{Failure, mask};

use crate::demux::Demux;
use crate::error::McpError;
use crate::health::Health;
use crate::lines::{Line, Lines};
use crate::message::Message;
use crate::pace::read_aside;
use crate::process::{Command, Process, Spawned, subscribe_to_shutdown};

/// How long output is still read after a child has exited. The pipe stays open if a process that it started has it too.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(250);
const MAX_QUEUED_INPUT: usize = 64;
/// A message stays queued when its call has ended, so a child that does not read must not collect large ones.
const MAX_QUEUED_INPUT_BYTES: usize = 1 << 20;
const MAX_STDERR_LINE_BYTES: usize = 1 << 20;
const MAX_LOGGED_LENGTH: usize = 2000;

pub(crate) struct ChildServer {
    command: Command,
    line_limit: Size,
    memory: Share,
    current: Mutex<Option<ChildInput>>,
    starts_without_handshake: AtomicU32,
}

/// The input of one process. Dropping the last clone closes it, and so stops the process.
#[derive(Clone)]
pub(crate) struct ChildInput {
    pub generation: u64,
    queue: mpsc::Sender<Queued>,
    /// The bytes that are free in the queue.
    room: Arc<Semaphore>,
    health: Arc<Health>,
}

struct Queued {
    message: Bytes,
    _room: OwnedSemaphorePermit,
}

/// A message that is larger than the queue takes all of it.
fn room_for(message: &Bytes) -> u32 {
    message.len().min(MAX_QUEUED_INPUT_BYTES) as u32
}

impl ChildInput {
    pub async fn send(&self, message: Bytes) -> Result<(), McpError> {
        let room = self.room.clone().acquire_many_owned(room_for(&message)).await;
        let queued = Queued { message, _room: room.map_err(|_| McpError::SessionLost)? };
        self.queue.send(queued).await.map_err(|_| McpError::SessionLost)
    }
}

impl ChildServer {
    pub fn new(command: Command, line_limit: Size, memory: Share) -> Self {
        Self { command, line_limit, memory, current: Mutex::new(None), starts_without_handshake: AtomicU32::new(0) }
    }

    /// The health of the process of `generation`, or of any, if it is the latest.
    pub fn health(&self, generation: Option<u64>) -> Option<Arc<Health>> {
        match &*self.current.lock() {
            Some(input) if generation.is_none_or(|generation| generation == input.generation) => {
                Some(input.health.clone())
            }
            _ => None,
        }
    }

    /// How many processes have been started since one last completed a handshake.
    pub fn starts_without_handshake(&self) -> u32 {
        self.starts_without_handshake.load(Ordering::Relaxed)
    }

    pub fn record_handshake(&self) {
        self.starts_without_handshake.store(0, Ordering::Relaxed);
    }

    pub fn program(&self) -> String {
        self.command.program.display().to_string()
    }

    /// The input of the process of `generation`. Without a generation any process will do, and one is started if none
    /// is running.
    pub fn input(&self, generation: Option<u64>, demux: &Arc<Demux>, server: &str) -> Result<ChildInput, McpError> {
        let mut current = self.current.lock();
        if let Some(input) = &*current
            && !input.queue.is_closed()
            && generation.is_none_or(|generation| generation == input.generation)
        {
            return Ok(input.clone());
        }
        if generation.is_some() {
            return Err(McpError::SessionLost);
        }
        let input = self
            .start(demux, server)
            .map_err(|error| Failure::Unreachable(format!("cannot start {}: {error}", self.program())))?;
        *current = Some(input.clone());
        Ok(input)
    }

    fn start(&self, demux: &Arc<Demux>, server: &str) -> io::Result<ChildInput> {
        let Spawned { process, stdin, stdout, stderr, secrets } = self.command.spawn()?;
        let (queue, queued) = mpsc::channel(MAX_QUEUED_INPUT);
        let room = Arc::new(Semaphore::new(MAX_QUEUED_INPUT_BYTES));
        let health = Arc::new(Health::default());
        let generation = unique_id();
        self.starts_without_handshake.fetch_add(1, Ordering::Relaxed);
        let stderr = Lines::new(stderr, MAX_STDERR_LINE_BYTES, &self.memory);
        let stdout = Lines::new(stdout, self.line_limit.0, &self.memory);
        tokio::spawn(log_stderr(stderr, secrets.clone(), server.to_owned()));
        let task = ChildTask {
            server: server.to_owned(),
            program: self.program(),
            generation,
            line_limit: self.line_limit,
            secrets,
            demux: demux.clone(),
            replies: queue.downgrade(),
            room: room.clone(),
            health: health.clone(),
        };
        tokio::spawn(task.run(process, stdin, stdout, queued, subscribe_to_shutdown()));
        Ok(ChildInput { generation, queue, room, health })
    }
}

/// Why a child is of no more use. The text continues "the MCP server ...".
#[derive(Debug, thiserror::Error)]
enum ChildError {
    #[error("has ended")]
    Ended,
    #[error("takes no more input")]
    InputClosed,
    #[error("has stopped answering")]
    Hung,
}

/// The task that writes to one process, reads from it, and in the end stops it.
struct ChildTask {
    server: String,
    program: String,
    generation: u64,
    line_limit: Size,
    secrets: Vec<Arc<str>>,
    demux: Arc<Demux>,
    /// Answers to the child's own requests go here. The sender is weak, or the input could never close.
    replies: mpsc::WeakSender<Queued>,
    room: Arc<Semaphore>,
    health: Arc<Health>,
}

impl ChildTask {
    async fn run(
        self,
        mut process: Process,
        mut stdin: ChildStdin,
        stdout: Lines<ChildStdout>,
        mut queued: mpsc::Receiver<Queued>,
        mut shutdown: watch::Receiver<()>,
    ) {
        let outcome = tokio::select! {
            outcome = write_input(&mut queued, &mut stdin) => outcome,
            error = self.read_output(stdout) => Err(error),
            () = exited_and_drained(&mut process) => Err(ChildError::Ended),
            () = self.health.hung.cancelled() => Err(ChildError::Hung),
            _ = shutdown.changed() => Ok(()),
        };
        // The input is closed first, so that no request can be queued after those in flight have been ended.
        drop(queued);
        drop(stdin);
        self.demux.channel_ended(self.generation);

        let status = process.stop().await.map(|status| status.to_string());
        if let Err(error) = outcome {
            let Self { server, program, .. } = self;
            tracing::warn!(server, program, status, "the MCP server {error}; it will be started again");
        }
    }

    /// Routes the child's messages until no more can be read.
    async fn read_output(&self, mut lines: Lines<ChildStdout>) -> ChildError {
        while let Some(line) = lines.next().await {
            let messages = match line {
                Line::Whole(line) => {
                    read_aside(mask(line, &self.secrets), Message::parse_all).await.unwrap_or_default()
                }
                Line::Oversized(outline) => Message::stand_ins(&outline, &Failure::TooLarge(self.line_limit)),
                Line::NoRoom(outline) => Message::stand_ins(&outline, &Failure::NoRoom),
            };
            // From here on, each message counts against the call that it is for.
            lines.release();
            for message in messages {
                if let Some(reply) = self.demux.route(message)
                    && let Some(queue) = self.replies.upgrade()
                    && let Ok(room) = self.room.clone().try_acquire_many_owned(room_for(&reply))
                {
                    let _ = queue.try_send(Queued { message: reply, _room: room });
                }
            }
        }
        ChildError::Ended
    }
}

/// Succeeds when the gateway has no more use for the child.
async fn write_input(queued: &mut mpsc::Receiver<Queued>, stdin: &mut ChildStdin) -> Result<(), ChildError> {
    while let Some(Queued { message, _room }) = queued.recv().await {
        stdin.write_all(&as_line(&message)).await.map_err(|_| ChildError::InputClosed)?;
    }
    Ok(())
}

async fn exited_and_drained(process: &mut Process) {
    process.exited().await;
    tokio::time::sleep(DRAIN_TIMEOUT).await;
}

async fn log_stderr(mut lines: Lines<ChildStderr>, secrets: Vec<Arc<str>>, server: String) {
    while let Some(line) = lines.next().await {
        if let Line::Whole(line) = line {
            let line = mask(line, &secrets);
            let text = String::from_utf8_lossy(&line);
            tracing::info!(server, "stderr: {}", excerpt(text.trim_end(), MAX_LOGGED_LENGTH));
        }
    }
}
