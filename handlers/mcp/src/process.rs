//! Starting and stopping a child process, together with whatever it starts.

use std::io;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::watch;
use toolgate_core::settings::{SecretValue, WordOr};

/// What the clients of the official SDKs pass on, and so what servers and launchers such as `npx` rely on.
const INHERITED_VARIABLES: [&str; 6] = ["HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"];
/// How long a child gets to exit after the end of its input, and then again after SIGTERM.
const GRACE_PERIOD: Duration = Duration::from_secs(2);

/// This is signalled when the gateway shuts down. Each child has a receiver until it has ended.
static SHUTDOWN: LazyLock<watch::Sender<()>> = LazyLock::new(Default::default);

/// Stops every child process gracefully, for a program that is about to end. Without this they are killed.
pub async fn stop_children() {
    SHUTDOWN.send_replace(());
    let _ = tokio::time::timeout(3 * GRACE_PERIOD, SHUTDOWN.closed()).await;
}

/// [`stop_children`] signals the receiver, and then waits until it is dropped.
pub(crate) fn subscribe_to_shutdown() -> watch::Receiver<()> {
    SHUTDOWN.subscribe()
}

pub struct Command {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub folder: PathBuf,
    /// The child gets no other variables, besides `HOME`, `LOGNAME`, `PATH`, `SHELL`, `TERM` and `USER`.
    pub environment: Vec<(String, WordOr<String, SecretValue>)>,
}

/// A process that has just been started, with its pipes.
pub(crate) struct Spawned {
    pub process: Process,
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
    /// The secrets in its environment.
    pub secrets: Vec<Arc<str>>,
}

impl Command {
    pub(crate) fn spawn(&self) -> io::Result<Spawned> {
        let mut command = tokio::process::Command::new(&self.program);
        command.args(&self.arguments).current_dir(&self.folder).env_clear();
        for name in INHERITED_VARIABLES {
            // A value that starts so is a function that a shell has exported.
            if let Some(value) = std::env::var_os(name).filter(|value| !value.as_encoded_bytes().starts_with(b"()")) {
                command.env(name, value);
            }
        }
        let mut secrets = Vec::new();
        for (name, value) in &self.environment {
            match value {
                WordOr::Word(text) => {
                    command.env(name, text);
                }
                WordOr::Other(secret) => {
                    let secret = secret.expose();
                    command.env(name, &*secret);
                    secrets.push(secret);
                }
            }
        }
        // The child leads a process group of its own, so that what it starts is stopped with it.
        #[cfg(unix)]
        command.process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);

        let mut child = command.spawn()?;
        let stdin = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let stdout = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let stderr = child.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let process = Process { group_id: child.id(), child };
        Ok(Spawned { process, stdin, stdout, stderr, secrets })
    }
}

/// A child and its process group. Whatever is left of the group is killed when this is dropped.
pub(crate) struct Process {
    child: tokio::process::Child,
    /// This is the child's own id, which tokio forgets once the child has exited.
    group_id: Option<u32>,
}

impl Process {
    pub async fn exited(&mut self) {
        let _ = self.child.wait().await;
    }

    /// Stops a child whose input has been closed. Returns how it ended, unless it had to be killed.
    pub async fn stop(mut self) -> Option<ExitStatus> {
        if tokio::time::timeout(GRACE_PERIOD, self.exited()).await.is_err() {
            #[cfg(unix)]
            self.signal_group(rustix::process::Signal::TERM);
        }
        tokio::time::timeout(GRACE_PERIOD, self.child.wait()).await.ok()?.ok()
    }

    #[cfg(unix)]
    fn signal_group(&self, signal: rustix::process::Signal) {
        if let Some(id) = self.group_id
            && let Ok(id) = i32::try_from(id)
            && let Some(group) = rustix::process::Pid::from_raw(id)
        {
            let _ = rustix::process::kill_process_group(group, signal);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        #[cfg(unix)]
        self.signal_group(rustix::process::Signal::KILL);
    }
}
