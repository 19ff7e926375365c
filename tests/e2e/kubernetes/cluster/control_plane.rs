//! An etcd and a kube-apiserver on loopback.

use std::path::PathBuf;
use std::process::{Child, Stdio};

use jsonwebtoken::Algorithm;
use serde_json::{Value, json};
use tokio::process::Command;
use toolgate_tests::{Issuer, eventually, free_port};

use crate::kubernetes::programs::output_of;

/// Killed when dropped.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub struct ControlPlane {
    api_server: Option<Process>,
    _etcd: Process,
    folder: tempfile::TempDir,
    port: u16,
    etcd_url: String,
    /// The kubeconfig of an administrator.
    pub admin: PathBuf,
}

impl ControlPlane {
    pub async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let token = format!("{:x}", fastrand::u128(..));
        std::fs::write(folder.path().join("tokens.csv"), format!("{token},admin,admin,system:masters\n")).unwrap();
        std::fs::write(folder.path().join("accounts.key"), Issuer::new("", Algorithm::RS256).pem).unwrap();
        let [client, peer] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let etcd = format!(
            "etcd --data-dir=etcd --unsafe-no-fsync --listen-client-urls={client} --advertise-client-urls={client} \
             --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"
        );
        let _etcd = spawn(&folder, &etcd);
        let mut plane =
            Self { api_server: None, _etcd, folder, port: free_port(), etcd_url: client, admin: PathBuf::new() };
        plane.admin = plane.kubeconfig(&token);
        plane.start_api_server().await;
        plane
    }

    pub async fn start_api_server(&mut self) {
        let Self { port, etcd_url, .. } = &self;
        let command = format!(
            "kube-apiserver --etcd-servers={etcd_url} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
             --secure-port={port} --endpoint-reconciler-type=none --cert-dir=certs --token-auth-file=tokens.csv \
             --authorization-mode=RBAC --service-cluster-ip-range=10.96.0.0/24 \
             --service-account-issuer=https://127.0.0.1:{port} --service-account-key-file=accounts.key \
             --service-account-signing-key-file=accounts.key"
        );
        self.api_server = Some(spawn(&self.folder, &command));
        // Asked by a connection first, because each run of kubectl takes CPU from the server that is starting.
        let address = ("127.0.0.1", self.port);
        eventually("the API server listens", async || tokio::net::TcpStream::connect(address).await.is_ok()).await;
        eventually("the API server is ready", async || self.try_kubectl("get --raw=/readyz", "").await.is_ok()).await;
    }

    pub fn kill_api_server(&mut self) {
        self.api_server = None;
    }

    pub fn kubeconfig(&self, token: &str) -> PathBuf {
        let path = self.folder.path().join(format!("kubeconfig-{}", fastrand::u32(..)));
        let authority = self.folder.path().join("certs/apiserver.crt");
        let cluster = json!({"server": format!("https://127.0.0.1:{}", self.port), "certificate-authority": authority});
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        std::fs::write(&path, config.to_string()).unwrap();
        path
    }

    /// `arguments` are split at white space.
    pub async fn try_kubectl(&self, arguments: &str, input: &str) -> Result<String, String> {
        let mut command = Command::new("kubectl");
        command.env("KUBECONFIG", &self.admin).env("KUBECACHEDIR", self.folder.path().join("cache"));
        output_of(command.args(arguments.split_whitespace()), input).await
    }

    pub async fn kubectl(&self, arguments: &str) -> String {
        self.try_kubectl(arguments, "").await.unwrap_or_else(|error| panic!("kubectl {arguments}: {error}"))
    }

    pub async fn get(&self, what: &str) -> Value {
        serde_json::from_str(&self.kubectl(&format!("get {what} --output=json")).await).unwrap()
    }

    pub async fn apply(&self, objects: &[Value]) {
        let all: String = objects.iter().map(Value::to_string).collect();
        self.try_kubectl("apply --server-side --filename=-", &all).await.unwrap();
    }
}

fn spawn(folder: &tempfile::TempDir, line: &str) -> Process {
    let mut words = line.split_whitespace();
    let mut command = std::process::Command::new(words.next().unwrap());
    command.args(words).current_dir(folder).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    Process(command.spawn().unwrap_or_else(|error| panic!("{line}: {error}; see .ci/tools")))
}
