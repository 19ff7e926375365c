//! The gateway as a process.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::{Output, Reply, Rpc, binary, eventually, http_client, merged, run, signal};

/// A running gateway, which is killed when this is dropped.
pub struct Gateway {
    /// The listener's own URL, without a trailing slash.
    pub base: String,
    pub admin: Option<String>,
    pub config_file: PathBuf,
    pub http: reqwest::Client,
    process: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Gateway {
    /// Writes `config` into `folder` and serves it, on a free port unless it has `listen`.
    pub async fn start(folder: &Path, config: Value, variables: &[(&str, &str)]) -> Self {
        let config_file = folder.join(format!("toolgate-{}.yaml", fastrand::u32(..)));
        write_config(&config_file, config);
        let mut gateway = Self::launch(folder, &["serve", "--config", config_file.to_str().unwrap()], variables).await;
        gateway.config_file = config_file;
        eventually("the gateway is ready", async || gateway.get("/readyz").await.status == 200).await;
        gateway
    }

    /// Runs `toolgate serve` with these arguments, and returns once it listens.
    pub async fn launch(folder: &Path, arguments: &[&str], variables: &[(&str, &str)]) -> Self {
        let stdout = NamedTempFile::new().unwrap();
        let stderr = NamedTempFile::new().unwrap();
        let mut command = Command::new(binary());
        command.current_dir(folder).args(arguments).envs(variables.iter().copied()).stdin(Stdio::null());
        let process = command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).spawn().unwrap();
        let http = http_client().build().unwrap();
        let mut gateway =
            Self { base: String::new(), admin: None, config_file: PathBuf::new(), http, process, stdout, stderr };
        let log = gateway.log_with("listening").await;
        let line = log.lines().find(|line| line.contains("listening")).unwrap();
        let line: Value = serde_json::from_str(line).unwrap();
        gateway.base = format!("http://{}", line["address"].as_str().unwrap());
        gateway.admin = line["admin"].as_str().map(|address| format!("http://{address}"));
        gateway
    }

    /// Replaces the file in one step, as editors and Kubernetes do.
    pub fn rewrite_config(&self, config: Value) {
        write_config(&self.config_file, config);
    }

    /// Runs a command of the CLI on this gateway's configuration. `line` is split at its spaces.
    pub async fn command(&self, line: &str) -> Output {
        let arguments: Vec<&str> = line.split(' ').chain(["--config", self.config_file.to_str().unwrap()]).collect();
        run(self.config_file.parent().unwrap(), &arguments, &[]).await
    }

    /// Creates an API key with these options.
    pub async fn create_key(&self, options: &str) -> String {
        self.command(&format!("keys create {options}")).await.success().trim_end().to_owned()
    }

    pub fn url(&self, server: &str) -> String {
        format!("{}/server/{server}", self.base)
    }

    pub fn rpc(&self, server: &str, method: &str, params: Value) -> Rpc {
        Rpc::new(&self.http, &self.url(server), method, params)
    }

    pub fn list(&self, server: &str) -> Rpc {
        self.rpc(server, "tools/list", json!({}))
    }

    pub fn call(&self, server: &str, tool: &str, arguments: Value) -> Rpc {
        self.rpc(server, "tools/call", json!({"name": tool, "arguments": arguments}))
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::read(self.http.get(format!("{}{path}", self.base)).send().await.unwrap()).await
    }

    /// Standard error so far.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.stderr.path()).unwrap()
    }

    /// The log, once it has a whole line with `fragment`.
    pub async fn log_with(&mut self, fragment: &str) -> String {
        eventually(&format!("the log has {fragment:?}"), async || {
            let has_ended = self.process.try_wait().unwrap().is_some();
            let is_logged = whole_lines(&self.log()).any(|line| line.contains(fragment));
            assert!(is_logged || !has_ended, "the gateway ended: {}", self.log());
            is_logged
        })
        .await;
        self.log()
    }

    /// Every line of the audit log on standard output so far.
    pub fn audit_lines(&self) -> Vec<Value> {
        let text = std::fs::read_to_string(self.stdout.path()).unwrap();
        whole_lines(&text).map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The lines that say how a tool call ended, once there are at least `count`.
    pub async fn audit(&self, count: usize) -> Vec<Value> {
        self.audit_events("tool_call", count).await
    }

    /// The lines of this `event` other than `started`, once there are at least `count`.
    pub async fn audit_events(&self, event: &str, count: usize) -> Vec<Value> {
        let is_wanted = |line: &Value| line["event"] == event && line["outcome"] != "started";
        let lines = || self.audit_lines().into_iter().filter(is_wanted).collect::<Vec<_>>();
        eventually(&format!("there are {count} audit lines of {event}"), async || lines().len() >= count).await;
        lines()
    }

    /// Sets how many files the process may have open. This needs Linux's `prlimit`.
    pub fn limit_descriptors(&self, count: usize) {
        let arguments = [format!("--pid={}", self.pid()), format!("--nofile={count}:")];
        assert!(std::process::Command::new("prlimit").args(arguments).status().unwrap().success());
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// Sends the signal with a name such as `TERM` or `HUP`.
    pub fn signal(&self, name: &str) {
        signal(self.pid(), name);
    }

    pub async fn ended(&mut self) -> ExitStatus {
        eventually("the gateway has ended", async || self.process.try_wait().unwrap().is_some()).await;
        self.process.wait().unwrap()
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        if self.process.kill().is_ok() {
            let _ = self.process.wait();
        }
        if std::thread::panicking() {
            eprintln!("The gateway's log:\n{}", self.log());
        }
    }
}

/// The lines of `text`, without a last one that is still being written.
fn whole_lines(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive('\n').filter(|line| line.ends_with('\n'))
}

fn write_config(path: &Path, config: Value) {
    let draft = path.with_extension("draft");
    let config = merged(json!({"listen": "127.0.0.1:0"}), config);
    std::fs::write(&draft, format!("{config:#}")).unwrap();
    std::fs::rename(draft, path).unwrap();
}
