//! A real Gitea on loopback.

use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::process::Stdio;

use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio::process::{Child, Command};

use crate::{eventually, free_port};

/// Gitea refuses to run as root, so root runs it as this user.
const NOBODY: u32 = 65534;

/// The server is stopped when this is dropped.
pub struct GiteaServer {
    /// Its host is `localhost`, which to a browser is another site than the gateway's `127.0.0.1`.
    pub url: String,
    process: Option<Child>,
    home: TempDir,
}

impl GiteaServer {
    /// Of every user.
    pub const PASSWORD: &str = "a-password-for-tests";

    /// `more_settings` are sections of `app.ini`.
    pub async fn running(more_settings: &str) -> Self {
        let port = free_port();
        let url = format!("http://localhost:{port}");
        let settings = format!(
            "[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = {url}/\nOFFLINE_MODE = true\n\
             DISABLE_SSH = true\n[database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\n\
             [cron.update_checker]\nENABLED = false\n{more_settings}"
        );
        let mut gitea = Self { url, process: None, home: tempfile::tempdir().unwrap() };
        let home = gitea.home.path();
        std::fs::write(home.join("app.ini"), settings).unwrap();
        // Another user may not be able to reach where it is installed.
        let path = std::env::var_os("PATH").unwrap();
        let installed = std::env::split_paths(&path).map(|folder| folder.join("gitea")).find(|file| file.is_file());
        std::fs::copy(installed.expect("gitea is on PATH"), home.join("gitea")).unwrap();
        std::fs::set_permissions(home.join("gitea"), PermissionsExt::from_mode(0o755)).unwrap();
        if home.metadata().unwrap().uid() == 0 {
            for file in ["", "app.ini"] {
                chown(home.join(file), Some(NOBODY), Some(NOBODY)).unwrap();
            }
        }
        gitea.run("migrate").await;
        gitea.process = Some(gitea.command("web").stdout(Stdio::null()).spawn().unwrap());
        eventually("Gitea listens", async || TcpStream::connect(("127.0.0.1", port)).await.is_ok()).await;
        gitea
    }

    pub async fn create_user(&self, name: &str) {
        let account = format!("--username {name} --email {name}@example.com --password {}", Self::PASSWORD);
        self.run(&format!("admin user create {account} --must-change-password=false")).await;
    }

    /// A personal access token. Commas separate its `scopes`.
    pub async fn create_token(&self, user: &str, scopes: &str) -> String {
        let arguments = format!("admin user generate-access-token --username {user} --scopes {scopes} --raw");
        self.run(&arguments).await.trim().to_owned()
    }

    async fn run(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().await.unwrap();
        assert!(output.status.success(), "gitea {arguments}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn command(&self, arguments: &str) -> Command {
        let home = self.home.path();
        let mut command = Command::new(home.join("gitea"));
        command.args(arguments.split(' ')).arg("--config").arg(home.join("app.ini"));
        command.current_dir(home).kill_on_drop(true).env_clear();
        command.env("PATH", "/usr/bin:/bin").env("USER", "git").env("HOME", home).env("GITEA_WORK_DIR", home);
        if home.metadata().unwrap().uid() == NOBODY {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}
