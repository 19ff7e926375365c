//! The chart installed in the namespace `gateway`, and the objects that its tenants write.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use toolgate_tests::{Gateway, MockApi, ORDERS_SPEC, PUBLIC_URL, RedisServer, Reply, World, eventually, merged};

use super::control_plane::ControlPlane;
use crate::kubernetes::programs::helm;

const ANY_PORT: &str = "127.0.0.1:0";
const VALKEY_SERVICE: &str = "toolgate-valkey.gateway.svc:6379";

pub struct Release {
    pub world: World,
    pub cluster: ControlPlane,
    valkey: OnceCell<RedisServer>,
}

impl Release {
    /// A cluster with the namespaces `gateway`, `team-a`, `team-b` and `stranger`, and no chart yet.
    pub async fn prepare() -> Self {
        let cluster = ControlPlane::start().await;
        let namespace = |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        cluster.apply(&["gateway", "team-a", "team-b", "stranger"].map(namespace)).await;
        Self { world: World::new().await, cluster, valkey: OnceCell::new() }
    }

    /// Installs or upgrades the chart, with the world's issuer as `corp`. Returns the notes.
    pub async fn install(&self, changes: Value) -> String {
        let issuer = json!({"url": self.world.issuer.url, "jwks_file": "corp.jwks.json"});
        let files = json!({"corp.jwks.json": self.world.issuer.jwks().to_string()});
        let mut values = merged(json!({"publicUrl": PUBLIC_URL, "files": files}), changes);
        values["config"]["issuers"]["corp"] = issuer;
        helm(&self.cluster.admin, &["upgrade", "--install", "toolgate"], &values).await.unwrap()
    }

    /// A replica that is ready.
    pub async fn replica(&self) -> Gateway {
        let pod = self.pod("toolgate").await;
        let probe = pod["containers"][0]["readinessProbe"]["httpGet"]["path"].as_str().unwrap();
        let gateway = self.launch(&pod).await;
        eventually("the replica is ready", async || gateway.get(probe).await.status == 200).await;
        gateway
    }

    pub async fn pod(&self, deployment: &str) -> Value {
        self.cluster.get(&format!("--namespace=gateway deployment/{deployment}")).await["spec"]["template"]["spec"]
            .take()
    }

    /// Runs Redis with the arguments and the environment of Valkey's container.
    async fn launch_valkey(&self) -> RedisServer {
        let container = self.pod("toolgate-valkey").await["containers"][0].take();
        let variable = &container["env"][0];
        let reference = &variable["valueFrom"]["secretKeyRef"];
        let secret = self.cluster.get(&format!("--namespace=gateway secret/{}", text(&reference["name"]))).await;
        let value = decoded(&secret["data"][text(&reference["key"])]);
        let placeholder = format!("$({})", text(&variable["name"]));
        let mut arguments = Vec::new();
        for argument in container["args"].as_array().unwrap() {
            arguments.push(if *argument == placeholder { &value } else { text(argument) });
        }
        let mut server = RedisServer::new(self.world.folder());
        server.start_with(&arguments).await;
        server
    }

    /// Does the kubelet's part: the pod's volumes, arguments and account. Only the addresses of the listeners and of
    /// Valkey are changed.
    async fn launch(&self, pod: &Value) -> Gateway {
        let valkey = format!("127.0.0.1:{}", self.valkey.get_or_init(|| self.launch_valkey()).await.port);
        let (container, root) = (&pod["containers"][0], format!("pod-{}", fastrand::u32(..)));
        for mount in container["volumeMounts"].as_array().unwrap() {
            let volume = pod["volumes"].as_array().unwrap().iter().find(|it| it["name"] == mount["name"]).unwrap();
            let secret = volume["secret"]["secretName"].as_str().map(|name| format!("secret/{name}"));
            let source = secret.clone().unwrap_or_else(|| format!("configmap/{}", text(&volume["configMap"]["name"])));
            let object = self.cluster.get(&format!("--namespace=gateway {source}")).await;
            for (key, value) in object["data"].as_object().unwrap() {
                let content = match secret {
                    Some(_) => decoded(value).replace(VALKEY_SERVICE, &valkey),
                    None => text(value).replace("0.0.0.0:8080", ANY_PORT).replace("0.0.0.0:9090", ANY_PORT),
                };
                assert!(!content.contains("0.0.0.0") && !content.contains(":6379"));
                self.world.write(&format!("{root}{}/{key}", text(&mount["mountPath"])), content);
            }
        }
        let account = text(&pod["serviceAccountName"]);
        let token = self.cluster.kubectl(&format!("create token --namespace=gateway {account}")).await;
        let kubeconfig = self.cluster.kubeconfig(token.trim());
        let arguments = container["args"].as_array().unwrap().iter().map(|it| text(it).trim_start_matches('/'));
        let variables = [("KUBECONFIG", kubeconfig.to_str().unwrap()), ("OPERATOR_SECRET", "the operator's own")];
        let (root, arguments) = (self.world.folder().join(root), arguments.collect::<Vec<_>>());
        let mut gateway = Gateway::launch(&root, &arguments, &variables).await;
        gateway.config_file = root.join(arguments.last().unwrap());
        gateway
    }

    /// The orders spec, inline, in front of the world's API.
    pub fn source(&self, changes: Value) -> Value {
        merged(self.world.source(json!({"openapi": {"inline": ORDERS_SPEC}})), changes)
    }

    /// A resource with one [`Release::source`]. Its namespace is its name, up to any dot.
    pub fn server(&self, name: &str, source_changes: Value) -> Value {
        let spec = self.world.server(json!({"sources": [self.source(source_changes)]}));
        let metadata = json!({"name": name, "namespace": name.split('.').next()});
        json!({"apiVersion": "toolgate.dev/v1alpha1", "kind": "McpServer", "metadata": metadata, "spec": spec})
    }

    /// Applies `server`, and returns the status that it comes to.
    pub async fn settle(&self, server: &Value) -> Value {
        self.cluster.apply(std::slice::from_ref(server)).await;
        self.status(server).await
    }

    /// The status of the latest generation of `server`.
    pub async fn status(&self, server: &Value) -> Value {
        self.status_once(server, |_| true).await
    }

    /// The same, once it `holds`.
    pub async fn status_once(&self, server: &Value, holds: impl Fn(&Value) -> bool) -> Value {
        let (namespace, name) = (text(&server["metadata"]["namespace"]), text(&server["metadata"]["name"]));
        let query = format!("get -n {namespace} mcpserver/{name} -o jsonpath={{.metadata.generation}}:{{.status}}");
        let mut status = Value::Null;
        eventually(&format!("{name} has the status that is expected"), async || {
            let answer = self.cluster.kubectl(&query).await;
            let (generation, json) = answer.split_once(':').unwrap();
            status = serde_json::from_str(json).unwrap_or_default();
            status["observedGeneration"] == generation.parse::<u64>().unwrap() && holds(&status)
        })
        .await;
        status
    }

    /// Calls `listOrders` with a token for the server.
    pub async fn call(&self, gateway: &Gateway, id: &str) -> Reply {
        gateway.call(id, "listOrders", json!({"tenant": "t"})).token(&self.world.token(id, json!({}))).await
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

/// A value of a Secret.
fn decoded(value: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(text(value)).unwrap()).unwrap()
}

/// As a grant names it.
pub fn host(api: &MockApi) -> &str {
    api.url.trim_start_matches("http://")
}

/// The status and the reason of the condition `Ready`.
pub fn readiness(status: &Value) -> (&str, &str) {
    (text(&status["conditions"][0]["status"]), text(&status["conditions"][0]["reason"]))
}

/// A ConfigMap with the label that lets the gateway read it.
pub fn config_map(namespace: &str, name: &str, data: Value) -> Value {
    let metadata = json!({"namespace": namespace, "name": name, "labels": {"toolgate.dev/readable": "true"}});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
}

/// A Secret with that label, and with `value` under `key`.
pub fn secret(namespace: &str, name: &str, value: &str) -> Value {
    merged(config_map(namespace, name, json!({"key": BASE64_STANDARD.encode(value)})), json!({"kind": "Secret"}))
}

/// How a resource names the value of a [`secret`].
pub fn from_secret(name: &str) -> Value {
    json!({"secret": {"name": name, "key": "key"}})
}
