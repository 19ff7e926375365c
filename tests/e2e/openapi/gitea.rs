//! A real Gitea, driven through the Swagger 2.0 spec that it serves.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::process::Stdio;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::{Child, Command};
use toolgate_tests::{World, assert_has, eventually, free_port};

use super::portable;

const NOBODY: u32 = 65534;

pub struct Gitea {
    url: String,
    token: String,
    _process: Child,
    _home: TempDir,
}

impl Gitea {
    /// An anonymous server in front of it.
    pub fn server(&self, world: &World) -> Value {
        world.write("token", &self.token);
        world.open_server(json!({
            "openapi": format!("{}/swagger.v1.json", self.url),
            "base_url": format!("{}/api/v1", self.url),
            "credential": {"bearer": {"file": "token"}},
        }))
    }

    pub async fn start() -> Self {
        let (home, port) = (tempfile::tempdir().unwrap(), free_port());
        let url = format!("http://127.0.0.1:{port}");
        let settings = format!(
            "[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = {url}/\nOFFLINE_MODE = true\n\
             DISABLE_SSH = true\n[database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\n\
             [cron.update_checker]\nENABLED = false\n"
        );
        std::fs::write(home.path().join("app.ini"), settings).unwrap();
        // Gitea refuses to run as root, and another user may not be able to reach where it is installed.
        let is_root = home.path().metadata().unwrap().uid() == 0;
        let path = std::env::var_os("PATH").unwrap();
        let installed = std::env::split_paths(&path).map(|folder| folder.join("gitea")).find(|file| file.is_file());
        std::fs::copy(installed.expect("gitea is on PATH"), home.path().join("gitea")).unwrap();
        std::fs::set_permissions(home.path().join("gitea"), PermissionsExt::from_mode(0o755)).unwrap();
        for file in ["", "app.ini"].into_iter().filter(|_| is_root) {
            std::os::unix::fs::chown(home.path().join(file), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let run = async |arguments: &str| {
            let output = command(home.path(), is_root, arguments).output().await.unwrap();
            assert!(output.status.success(), "gitea {arguments}: {output:?}");
            String::from_utf8(output.stdout).unwrap()
        };
        run("migrate").await;
        run("admin user create --username tester --email t@example.com --random-password --must-change-password=false")
            .await;
        let token = run("admin user generate-access-token --username tester --scopes all --raw").await.trim().into();
        let process = command(home.path(), is_root, "web").stdout(Stdio::null()).spawn().unwrap();
        eventually("Gitea listens", async || tokio::net::TcpStream::connect(("127.0.0.1", port)).await.is_ok()).await;
        Self { url, token, _process: process, _home: home }
    }
}

fn command(home: &Path, is_root: bool, arguments: &str) -> Command {
    let mut command = Command::new(home.join("gitea"));
    command.args(arguments.split(' ')).arg("--config").arg(home.join("app.ini")).current_dir(home).kill_on_drop(true);
    command.env_clear().env("PATH", "/usr/bin:/bin").env("USER", "git").env("HOME", home).env("GITEA_WORK_DIR", home);
    if is_root {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

#[tokio::test]
#[ignore = "needs gitea"]
async fn a_model_can_work_in_gitea() {
    let (gitea, world) = (Gitea::start().await, World::new().await);
    let gateway = world.gateway(json!({"s": gitea.server(&world)})).await;
    portable::check_tools(gateway.list("s").await.result()["tools"].as_array().unwrap());
    let in_repository = |tool: &str, arguments: Value| {
        gateway.call("s", tool, toolgate_tests::merged(json!({"owner": "tester", "repo": "boats"}), arguments))
    };

    let created = gateway.call("s", "createCurrentUserRepo", json!({"body": {"name": "boats"}})).await;
    assert_eq!(created.result()["structuredContent"]["full_name"], "tester/boats", "{created:?}");
    for title in ["Fuite à bâbord", "Lost oar", "Torn sail"] {
        in_repository("issueCreateIssue", json!({"body": {"title": title}})).await.success();
    }

    let content = b"\0\xff\r\n--not text";
    let file = format!("data:application/zip;name=hull.zip;base64,{}", BASE64_STANDARD.encode(content));
    let uploaded = in_repository("issueCreateIssueAttachment", json!({"index": 1, "body": {"attachment": file}})).await;
    let attachment = &uploaded.result()["structuredContent"];
    assert_eq!(attachment["name"], "hull.zip", "{uploaded:?}");
    let download = gateway.http.get(attachment["browser_download_url"].as_str().unwrap()).send().await.unwrap();
    assert_eq!(download.bytes().await.unwrap(), &content[..]);

    let mut titles = Vec::new();
    for (page, link) in [(1, "rel=\"next\""), (2, "rel=\"prev\"")] {
        let listed = in_repository("issueListIssues", json!({"limit": 2, "page": page})).await;
        assert_has(&listed.success(), link);
        assert_has(&listed.success(), "x-total-count: 3");
        let issues: Value = serde_json::from_str(listed.result()["content"][0]["text"].as_str().unwrap()).unwrap();
        titles.extend(issues.as_array().unwrap().iter().map(|issue| issue["title"].as_str().unwrap().to_owned()));
    }
    titles.sort();
    assert_eq!(titles, ["Fuite à bâbord", "Lost oar", "Torn sail"]);

    assert_has(&in_repository("issueGetIssue", json!({"index": 99})).await.failure(), "HTTP 404 Not Found\n{");
}
