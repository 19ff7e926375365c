//! A real Redis on loopback, which keeps nothing on disk.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::net::TcpStream;
use tokio::process::{Child, Command};

use crate::{eventually, free_port, signal};

/// Killed when dropped.
pub struct RedisServer {
    pub port: u16,
    folder: PathBuf,
    process: Option<Child>,
}

impl RedisServer {
    /// Not yet running. Its files are looked for in `folder`.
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

    /// `options` are laid over the usual ones, and are separated by spaces.
    pub async fn start(&mut self, options: &str) {
        let mut command = Command::new("redis-server");
        command.args(["--bind", "127.0.0.1", "--save", "", "--port", &self.port.to_string()]);
        command.args(options.split_whitespace()).current_dir(&self.folder).stdout(Stdio::null()).kill_on_drop(true);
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

    /// `name` is as in `STOP` or `CONT`.
    pub fn signal(&self, name: &str) {
        signal(self.process.as_ref().unwrap().id().unwrap(), name);
    }
}
