//! A real Redis on loopback, which keeps nothing on disk.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::net::TcpStream;
use tokio::process::{Child, Command};

use crate::{eventually, free_port, signal};

/// The server's process is killed when this is dropped.
pub struct RedisServer {
    pub port: u16,
    folder: PathBuf,
    process: Option<Child>,
}

impl RedisServer {
    /// A server that is not running yet. It will look for its files in `folder`.
    pub fn new(folder: &Path) -> Self {
        Self { port: free_port(), folder: folder.to_owned(), process: None }
    }

    pub async fn running(folder: &Path) -> Self {
        let mut redis = Self::new(folder);
        redis.start("").await;
        redis
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Starts the server. `options` are separated by spaces, and override the defaults.
    pub async fn start(&mut self, options: &str) {
        self.start_with(&options.split_whitespace().collect::<Vec<_>>()).await;
    }

    pub async fn start_with(&mut self, options: &[&str]) {
        let mut command = Command::new("redis-server");
        command.args(["--bind", "127.0.0.1", "--save", "", "--port", &self.port.to_string()]);
        command.args(options).current_dir(&self.folder).stdout(Stdio::null()).kill_on_drop(true);
        self.process = Some(command.spawn().unwrap());
        eventually("Redis listens", async || TcpStream::connect(("127.0.0.1", self.port)).await.is_ok()).await;
    }

    pub async fn stop(&mut self) {
        self.process.take().unwrap().kill().await.unwrap();
    }

    /// Runs a command whose words are separated by spaces, and returns the reply.
    pub async fn command(&self, words: &str) -> String {
        let output = Command::new("redis-cli").args(["-u", &self.url()]).args(words.split(' ')).output().await;
        String::from_utf8(output.unwrap().stdout).unwrap()
    }

    /// Sends the signal with a name such as `STOP` or `CONT`.
    pub fn signal(&self, name: &str) {
        signal(self.process.as_ref().unwrap().id().unwrap(), name);
    }
}
