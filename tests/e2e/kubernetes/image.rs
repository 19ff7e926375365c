//! The image's final stage, built around the binary under test.

use std::path::Path;

use serde_json::{Value, json};
use tokio::process::Command;
use toolgate_tests::{Rpc, World, binary, eventually, free_port, http_client, merged};

use super::programs::{deploy_path, output_of};

/// With storage of its own, which goes with the folder.
fn buildah(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("buildah");
    command.current_dir(folder).env("BUILDAH_ISOLATION", "chroot").kill_on_drop(true);
    command.arg("--root").arg(folder.join("storage")).arg("--runroot").arg(folder.join("run"));
    command.arg("--storage-driver=vfs").args(arguments);
    command
}

/// The gateway in its container, which a signal to buildah would not reach.
struct Contained(u32);

impl Contained {
    fn under(mut process: u32) -> Self {
        let children = |parent| {
            let threads = std::fs::read_dir(format!("/proc/{parent}/task")).unwrap().flatten();
            threads.filter_map(|it| std::fs::read_to_string(it.path().join("children")).ok()).collect::<String>()
        };
        while let Some(child) = children(process).split_whitespace().next() {
            process = child.parse().unwrap();
        }
        Self(process)
    }
}

impl Drop for Contained {
    fn drop(&mut self) {
        let _ = std::process::Command::new("sh").args(["-c", &format!("kill {}", self.0)]).status();
    }
}

#[tokio::test]
#[ignore = "needs buildah"]
async fn the_image_answers_a_call_without_being_root() {
    let (world, scratch) = (World::new().await, tempfile::tempdir().unwrap());
    let (folder, port) = (scratch.path(), free_port());
    let succeed = async |arguments: &[&str]| output_of(&mut buildah(folder, arguments), "").await.unwrap();
    let mut assemble = Command::new(deploy_path("assemble-root"));
    output_of(assemble.arg(binary()).arg(folder.join("build/rootfs")), "").await.unwrap();
    let (file, context) = (deploy_path("Dockerfile"), format!("--build-context=build={}/build", folder.display()));
    succeed(&["build", "--pull-never", "--tag=toolgate", "--file", &file, &context, &deploy_path("..")]).await;
    succeed(&["from", "--pull-never", "--name=gateway", "toolgate"]).await;

    // A host's name takes the resolver, and any source takes the CA bundle.
    let server = world.open_server(json!({"base_url": world.api.url.replace("127.0.0.1", "localhost")}));
    let config = merged(world.config(json!({"a": server}), json!({})), json!({"listen": format!("127.0.0.1:{port}")}));
    world.write("toolgate.yaml", config.to_string());
    output_of(Command::new("chmod").args(["-R", "a+rX"]).arg(world.folder()), "").await.unwrap();
    let image: Value = serde_json::from_str(&succeed(&["inspect", "--type=image", "toolgate"]).await).unwrap();
    let words = ["Entrypoint", "Cmd"].iter().flat_map(|key| image["OCIv1"]["config"][key].as_array().unwrap());
    let volume = format!("--volume={}:/etc/toolgate:ro", world.folder().display());
    let mut run = buildah(folder, &["run", &volume, "gateway", "--"]);
    let mut running = run.args(words.filter_map(Value::as_str)).stdout(std::process::Stdio::null()).spawn().unwrap();

    let (http, base) = (http_client().build().unwrap(), format!("http://127.0.0.1:{port}"));
    eventually("the gateway is ready", async || {
        assert_eq!(running.try_wait().unwrap(), None);
        http.get(format!("{base}/readyz")).send().await.is_ok_and(|reply| reply.status() == 200)
    })
    .await;
    let gateway = Contained::under(running.id().unwrap());
    let call = json!({"name": "listOrders", "arguments": {"tenant": "t"}});
    Rpc::new(&http, &format!("{base}/server/a"), "tools/call", call).await.success();
    assert_eq!(world.api.take_one().target, "/tenants/t/orders");
    let status = std::fs::read_to_string(format!("/proc/{}/status", gateway.0)).unwrap();
    assert!(status.starts_with("Name:\ttoolgate\n") && status.contains("\nUid:\t65532\t65532\t"), "{status}");
    drop(gateway);
    assert!(running.wait().await.unwrap().success());
}
