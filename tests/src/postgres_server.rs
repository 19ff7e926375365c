//! A real PostgreSQL on loopback.

use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::{eventually, free_port, signal};

/// PostgreSQL refuses to run as root, so root runs it as this user.
const NOBODY: u32 = 65534;

/// The server is stopped when this is dropped.
pub struct PostgresServer {
    pub port: u16,
    folder: TempDir,
    process: Option<Child>,
}

impl PostgresServer {
    pub async fn running() -> Self {
        let mut postgres = Self { port: free_port(), folder: tempfile::tempdir().unwrap(), process: None };
        if postgres.folder.path().metadata().unwrap().uid() == 0 {
            chown(postgres.folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let mut initdb = postgres.command("initdb");
        initdb.args([
            "-D",
            "data",
            "--username=toolgate",
            "--auth=trust",
            "--encoding=UTF8",
            "--locale=C",
            "--no-sync",
        ]);
        let output = tokio::process::Command::from(initdb).output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
        postgres.start().await;
        postgres
    }

    pub fn url(&self) -> String {
        format!("postgres://toolgate@127.0.0.1:{}/postgres", self.port)
    }

    /// Starts the server, with the data that it had.
    pub async fn start(&mut self) {
        let mut command = self.command("postgres");
        command.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &self.port.to_string()]).stderr(Stdio::null());
        self.process = Some(command.spawn().unwrap());
        let is_ready = async || self.psql("SELECT 1").await.status.success();
        eventually("PostgreSQL answers", is_ready).await;
    }

    /// Stops the server as a crash would.
    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            signal(process.id(), "QUIT");
            process.wait().unwrap();
        }
    }

    /// Runs a statement, and returns its rows as lines.
    pub async fn query(&self, statement: &str) -> String {
        let output = self.psql(statement).await;
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    async fn psql(&self, statement: &str) -> std::process::Output {
        let mut psql = tokio::process::Command::new("psql");
        psql.args([&self.url(), "--no-psqlrc", "--tuples-only", "--no-align", "-c", statement]).output().await.unwrap()
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path());
        if self.folder.path().metadata().unwrap().uid() == NOBODY {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for PostgresServer {
    fn drop(&mut self) {
        self.stop();
    }
}
