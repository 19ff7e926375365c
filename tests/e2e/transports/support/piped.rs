//! `toolgate stdio` as a child process, with pipes as its standard streams.

use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use toolgate_tests::{TIMEOUT, World, signal};

/// Writes `config` as `stdio.yaml`, and gives the command that serves it.
pub fn stdio_command(program: &Path, world: &World, config: &Value, arguments: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(["stdio", "--config"]).arg(world.write("stdio.yaml", config.to_string())).args(arguments);
    command.current_dir(world.folder()).env_remove("TOOLGATE_TOKEN").kill_on_drop(true);
    command
}

pub struct Piped {
    process: Child,
    output: Lines<BufReader<ChildStdout>>,
    stderr: tempfile::NamedTempFile,
}

impl Piped {
    /// Serves [`super::servers`] to a caller with a good token.
    pub fn start(world: &World, changes: Value) -> Self {
        let config = world.config(super::servers(world, json!({})), changes);
        let mut command = stdio_command(&toolgate_tests::binary(), world, &config, &[]);
        Self::of(command.env("TOOLGATE_TOKEN", world.token("a", json!({}))))
    }

    pub fn of(command: &mut Command) -> Self {
        let stderr = tempfile::NamedTempFile::new().unwrap();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr.reopen().unwrap());
        let mut process = command.spawn().unwrap();
        Self { output: BufReader::new(process.stdout.take().unwrap()).lines(), process, stderr }
    }

    pub async fn write(&mut self, bytes: &[u8]) {
        self.process.stdin.as_mut().unwrap().write_all(bytes).await.unwrap();
    }

    /// All in one write.
    pub async fn send(&mut self, messages: &[Value]) {
        self.write(messages.iter().map(|message| format!("{message}\n")).collect::<String>().as_bytes()).await;
    }

    async fn message(&mut self) -> Option<Value> {
        let line = tokio::time::timeout(TIMEOUT, self.output.next_line()).await.unwrap().unwrap()?;
        let message: Value = serde_json::from_str(&line).unwrap();
        assert_eq!(message["jsonrpc"], "2.0", "{line}");
        Some(message)
    }

    pub async fn next(&mut self) -> Value {
        self.message().await.unwrap_or_else(|| panic!("the output has ended: {}", self.log()))
    }

    pub async fn ask(&mut self, request: Value) -> Value {
        self.send(&[request]).await;
        self.next().await
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.stderr.path()).unwrap()
    }

    /// The tool and the outcome of each audit record on standard error.
    pub fn audit(&self) -> Vec<String> {
        super::audited(&self.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<_>>())
    }

    pub async fn terminate(&mut self) {
        signal(self.process.id().unwrap(), "TERM");
        assert_eq!(self.message().await, None);
    }

    /// Ends the input, and returns what is still written before a clean exit.
    pub async fn finish(&mut self) -> Vec<Value> {
        drop(self.process.stdin.take());
        let mut rest = Vec::new();
        while let Some(message) = self.message().await {
            rest.push(message);
        }
        assert!(self.process.wait().await.unwrap().success(), "{}", self.log());
        rest
    }
}
