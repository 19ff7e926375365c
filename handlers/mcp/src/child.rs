//! An MCP server as a child process, with one message on each line. It is started when needed, and again after it has
//! ended.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::{mpsc, watch};
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead};
use toolgate_core::json::{as_line, excerpt};
use toolgate_core::settings::Size;
use toolgate_core::unique_id;
use toolgate_upstream::{Failure, mask};

use crate::demux::Demux;
use crate::error::McpError;
use crate::message::Message;
use crate::process::{Command, Process, Spawned, subscribe_to_shutdown};

/// How long output is still read after a child has exited. The pipe stays open if a process that it started has it too.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(250);
const MAX_QUEUED_INPUT: usize = 64;
const MAX_STDERR_LINE_BYTES: usize = 1 << 20;
const MAX_LOGGED_LENGTH: usize = 2000;

pub(crate) struct ChildServer {
    command: Command,
    line_limit: Size,
    current: Mutex<Option<ChildInput>>,
}

/// The input of one process. Dropping the last clone closes it, and so stops the process.
#[derive(Clone)]
pub(crate) struct ChildInput {
    pub generation: u64,
    queue: mpsc::Sender<Bytes>,
}

impl ChildInput {
    pub async fn send(&self, message: Bytes) -> Result<(), McpError> {
        self.queue.send(message).await.map_err(|_| McpError::SessionLost)
    }
}

impl ChildServer {
    pub fn new(command: Command, line_limit: Size) -> Self {
        Self { command, line_limit, current: Mutex::new(None) }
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
        let generation = unique_id();
        tokio::spawn(log_stderr(stderr, secrets.clone(), server.to_owned()));
        let task = ChildTask {
            server: server.to_owned(),
            program: self.program(),
            generation,
            line_limit: self.line_limit,
            secrets,
            demux: demux.clone(),
            replies: queue.downgrade(),
        };
        tokio::spawn(task.run(process, stdin, stdout, queued, subscribe_to_shutdown()));
        Ok(ChildInput { generation, queue })
    }
}

/// Why a child is of no more use. The text continues "the MCP server ...".
#[derive(Debug, thiserror::Error)]
enum ChildError {
    #[error("has ended")]
    Ended,
    #[error("takes no more input")]
    InputClosed,
    #[error("sent a line over the limit of {0}")]
    LineTooLong(Size),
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
    replies: mpsc::WeakSender<Bytes>,
}

impl ChildTask {
    async fn run(
        self,
        mut process: Process,
        mut stdin: ChildStdin,
        stdout: ChildStdout,
        mut queued: mpsc::Receiver<Bytes>,
        mut shutdown: watch::Receiver<()>,
    ) {
        let outcome = tokio::select! {
            outcome = write_input(&mut queued, &mut stdin) => outcome,
            error = self.read_output(stdout) => Err(error),
            () = exited_and_drained(&mut process) => Err(ChildError::Ended),
            _ = shutdown.changed() => Ok(()),
        };
        // The input is closed first, so that no request can be queued after those in flight have been ended.
        drop(queued);
        drop(stdin);
        self.demux.process_ended(self.generation);

        let status = process.stop().await.map(|status| status.to_string());
        if let Err(error) = outcome {
            let Self { server, program, .. } = self;
            tracing::warn!(server, program, status, "the MCP server {error}; it will be started again");
        }
    }

    /// Routes the child's messages until no more can be read.
    async fn read_output(&self, stdout: ChildStdout) -> ChildError {
        let mut lines = lines(stdout, self.line_limit.0);
        while let Some(line) = lines.next().await {
            let Ok(line) = line else { return ChildError::LineTooLong(self.line_limit) };
            for message in Message::parse_all(&mask(line, &self.secrets)) {
                if let Some(reply) = self.demux.route(message)
                    && let Some(queue) = self.replies.upgrade()
                {
                    let _ = queue.try_send(reply);
                }
            }
        }
        ChildError::Ended
    }
}

/// Succeeds when the gateway has no more use for the child.
async fn write_input(queued: &mut mpsc::Receiver<Bytes>, stdin: &mut ChildStdin) -> Result<(), ChildError> {
    while let Some(message) = queued.recv().await {
        stdin.write_all(&as_line(&message)).await.map_err(|_| ChildError::InputClosed)?;
    }
    Ok(())
}

async fn exited_and_drained(process: &mut Process) {
    process.exited().await;
    tokio::time::sleep(DRAIN_TIMEOUT).await;
}

async fn log_stderr(stderr: ChildStderr, secrets: Vec<Arc<str>>, server: String) {
    let mut lines = lines(stderr, MAX_STDERR_LINE_BYTES);
    // After an error the stream gives one `None` and then goes on. So must this, or the child blocks on a full pipe.
    let mut is_after_error = false;
    loop {
        match lines.next().await {
            Some(Ok(line)) => {
                let line = mask(line, &secrets);
                let text = String::from_utf8_lossy(&line);
                tracing::info!(server, "stderr: {}", excerpt(text.trim_end(), MAX_LOGGED_LENGTH));
            }
            Some(Err(AnyDelimiterCodecError::MaxChunkLengthExceeded)) => is_after_error = true,
            None if is_after_error => is_after_error = false,
            Some(Err(_)) | None => return,
        }
    }
}

fn lines<R: AsyncRead>(output: R, limit: usize) -> FramedRead<R, AnyDelimiterCodec> {
    FramedRead::new(output, AnyDelimiterCodec::new_with_max_length(b"\n".to_vec(), Vec::new(), limit))
}
