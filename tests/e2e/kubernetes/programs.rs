//! Running helm, kubectl and buildah, and finding the files of `deploy/`.

use std::path::Path;
use std::process::Stdio;

use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use toolgate_tests::TIMEOUT;

pub const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/helm/toolgate");

pub fn deploy_path(name: &str) -> String {
    format!("{}/../deploy/{name}", env!("CARGO_MANIFEST_DIR"))
}

pub fn read_yaml(path: impl AsRef<Path>) -> Value {
    serde_saphyr::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

/// Standard output, or standard error if the command fails.
pub async fn output_of(command: &mut Command, input: &str) -> Result<String, String> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}; see .ci/tools"));
    // A command that fails early does not read it.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes()).await;
    let output = tokio::time::timeout(4 * TIMEOUT, child.wait_with_output()).await.unwrap().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr) + &text(output.stdout)) }
}

/// Runs helm on the chart, with no cluster but that of `kubeconfig`.
pub async fn helm(kubeconfig: &Path, arguments: &[&str], values: &Value) -> Result<String, String> {
    let mut command = Command::new("helm");
    command.env("KUBECONFIG", kubeconfig).args(arguments).args([CHART, "--namespace=gateway", "--values=-"]);
    output_of(command.arg("--set=image.repository=toolgate"), &values.to_string()).await
}

/// The objects that the chart makes of `values`.
pub async fn render(values: &Value) -> Result<Vec<Value>, String> {
    let text = helm("/dev/null".as_ref(), &["template", "toolgate"], values).await?;
    let documents = text.split("\n---\n").map(|document| serde_saphyr::from_str::<Value>(document).unwrap());
    Ok(documents.filter(Value::is_object).collect())
}

/// Values that turn on all that the chart can make.
pub fn every_option() -> Value {
    read_yaml(concat!(env!("CARGO_MANIFEST_DIR"), "/e2e/kubernetes/every-option.yaml"))
}
