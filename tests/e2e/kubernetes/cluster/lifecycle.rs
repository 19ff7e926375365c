//! A resource from its creation to its deletion, as its callers and its author see it on two replicas.

use serde_json::{Value, json};
use toolgate_tests::{Answer, Gateway, MockApi, PUBLIC_URL, eventually, spec_with};

use super::release::{Release, config_map, from_secret, host, readiness, secret, text};

struct Scene {
    replicas: [Gateway; 2],
    release: Release,
    spec_host: MockApi,
}

#[tokio::test]
#[ignore = "needs kube-apiserver, etcd, kubectl, helm and redis-server"]
async fn replicas_follow_resources_and_what_they_refer_to() {
    let (release, spec_host) = (Release::prepare().await, MockApi::start().await);
    let grant = json!({"hosts": [host(&release.world.api), host(&spec_host)]});
    release.install(json!({"namespaces": {"team-a": grant}})).await;
    let scene = Scene { replicas: [release.replica().await, release.replica().await], release, spec_host };
    scene.a_resource_is_created_changed_broken_and_deleted().await;
    scene.a_resource_that_is_made_anew_has_no_last_good_state().await;
    scene.a_spec_follows_its_config_map().await;
    scene.a_spec_follows_its_url().await;
    scene.a_credential_follows_its_secret().await;
}

impl Scene {
    async fn a_resource_is_created_changed_broken_and_deleted(&self) {
        let (release, id) = (&self.release, "team-a");
        let (api, url) = (&release.world.api, format!("{PUBLIC_URL}/server/{id}"));
        let server = |changes| release.server(id, changes);

        let status = release.settle(&server(json!({"include": {"methods": ["GET"]}}))).await;
        assert_eq!(readiness(&status), ("True", "Serving"));
        assert_eq!(self.row(id).await, [id, "True", &url, "2", "0"]);
        release.cluster.kubectl("wait -n team-a mcpserver/team-a --for=condition=Ready").await;
        self.all_serve(id, &["getOrder", "listOrders"]).await;
        self.all_send(id, "/tenants/t/orders").await;
        assert_eq!(self.replicas[0].list(id).await.status, 401);

        let changed = json!({"include": {"names": ["listOrders"]}, "base_url": format!("{}/v2", api.url)});
        release.settle(&server(changed.clone())).await;
        assert_eq!(self.row(id).await, [id, "True", &url, "1", "0"]);
        self.all_serve(id, &["listOrders"]).await;

        for (mistake, error) in [
            (json!({"prefx": "a"}), "spec.sources[0].prefx: unknown key `prefx`. Did you mean `prefix`?"),
            (json!({"openapi": {"inline": "[not a spec"}}), "spec.sources[0]"),
            (json!({"bind": {"nothing": {"claim": "tenant"}}}), "spec.sources[0].bind"),
        ] {
            let status = release.settle(&server(mistake)).await;
            assert_eq!(readiness(&status), ("False", "ServingLastGood"));
            assert!(text(&status["error"]).starts_with(error), "{status}");
            let row = self.row(id).await;
            assert_eq!(row[..5], [id, "False", &url, "1", "0"]);
            assert!(row[5..].join(" ").starts_with(error), "{row:?}");
            self.all_send(id, "/v2/tenants/t/orders").await;
        }
        release.settle(&server(changed)).await;
        assert_eq!(self.row(id).await, [id, "True", &url, "1", "0"]);

        let listed = json!([{"tools": {"names": ["list*"]}, "name": "listed"}]);
        for (overrides, name) in [(json!({"listOrders": {"name": "keyed"}}), "keyed"), (listed, "listed")] {
            release.settle(&server(json!({"include": {"names": [name]}, "overrides": overrides}))).await;
            self.all_serve(id, &[name]).await;
        }

        release.cluster.kubectl("delete -n team-a mcpserver/team-a").await;
        for replica in &self.replicas {
            eventually("the server is gone", async || replica.list(id).await.status == 404).await;
        }
    }

    async fn a_resource_that_is_made_anew_has_no_last_good_state(&self) {
        let (release, id) = (&self.release, "team-a.anew");
        release.settle(&release.server(id, json!({"include": {"names": ["getOrder"]}}))).await;
        self.all_serve(id, &["getOrder"]).await;
        // Paused, they get the deletion and the creation together.
        self.replicas.iter().for_each(|replica| replica.signal("STOP"));
        let broken = release.server(id, json!({"openapi": {"inline": "[not a spec"}}));
        release.cluster.try_kubectl("replace --force --filename=-", &broken.to_string()).await.unwrap();
        self.replicas.iter().for_each(|replica| replica.signal("CONT"));
        assert_eq!(readiness(&release.status(&broken).await), ("False", "NotServing"));
        for replica in &self.replicas {
            eventually("the server is off", async || release.call(replica, id).await.status == 503).await;
        }
    }

    async fn a_spec_follows_its_config_map(&self) {
        let (release, id) = (&self.release, "team-a.mapped");
        let server = release.server(id, json!({"openapi": {"config_map": {"name": "specs", "key": "api.json"}}}));
        let status = release.settle(&server).await;
        assert_eq!(readiness(&status), ("False", "NotServing"));
        assert!(text(&status["error"]).contains("no ConfigMap `specs`"), "{status}");

        let publish = async |paths| {
            let data = json!({"api.json": spec_with(paths).to_string(), "page.yaml": "{name: page, in: query}"});
            release.cluster.apply(&[config_map("team-a", "specs", data)]).await;
        };
        publish(json!({"first": {}, "broken": {"parameters": [{"$ref": "#/nothing"}]}})).await;
        self.all_serve(id, &["first"]).await;
        let status = release.status_once(&server, |status| status["skipped"] == 1).await;
        assert!(text(&status["skippedOperations"][0]).contains("broken"), "{status}");
        assert_eq!(self.row(id).await[3..], ["1", "1"]);

        publish(json!({"first": {}, "second": {"parameters": [{"$ref": "page.yaml"}]}})).await;
        self.all_serve(id, &["first", "second"]).await;
        let status = release.status_once(&server, |status| status["tools"] == 2).await;
        assert_eq!((&status["skipped"], &status["skippedOperations"]), (&json!(0), &Value::Null));

        release.cluster.kubectl("delete -n team-a configmap/specs").await;
        let mut denying = server;
        denying["spec"]["deny"] = json!([{"tools": {"names": ["first"]}}]);
        release.status_once(&denying, |status| status["error"].is_string()).await;
        assert_eq!(readiness(&release.settle(&denying).await), ("False", "ServingLastGood"));
        self.all_serve(id, &["second"]).await;
    }

    async fn a_spec_follows_its_url(&self) {
        let (release, id) = (&self.release, "team-a.fetched");
        self.spec_host.answer(Answer::json(spec_with(json!({"first": {}}))));
        let server = release.server(id, json!({"openapi": self.spec_host.url, "refresh": "5s"}));
        assert_eq!(release.settle(&server).await["tools"], 1);
        self.all_serve(id, &["first"]).await;
        self.spec_host.answer(Answer::json(spec_with(json!({"first": {}, "second": {}}))));
        self.all_serve(id, &["first", "second"]).await;
        release.status_once(&server, |status| status["tools"] == 2).await;
    }

    async fn a_credential_follows_its_secret(&self) {
        let (release, id) = (&self.release, "team-a.keyed");
        let server = release.server(id, json!({"credential": {"bearer": from_secret("api")}}));
        release.settle(&server).await;
        let all_send = async |token: &str| {
            for replica in &self.replicas {
                eventually("the token is sent", async || {
                    release.call(replica, id).await.status == 200
                        && release.world.api.take_one().header("authorization") == Some(&format!("Bearer {token}"))
                })
                .await;
            }
        };
        for token in ["the-first-token", "the-second-token"] {
            release.cluster.apply(&[secret("team-a", "api", token)]).await;
            all_send(token).await;
        }
        release.cluster.kubectl("delete -n team-a secret/api").await;
        let status = release.status_once(&server, |status| status["error"].is_string()).await;
        assert_eq!(readiness(&status), ("False", "NotServing"));
        for replica in &self.replicas {
            eventually("the Secret is out of use", async || release.call(replica, id).await.status == 503).await;
        }
        release.world.api.take();
        release.cluster.apply(&[secret("team-a", "api", "the-third-token")]).await;
        all_send("the-third-token").await;
        assert!(self.replicas.iter().all(|replica| !replica.log().contains("-token")));
    }

    /// The words that `kubectl get` shows, without the age.
    async fn row(&self, id: &str) -> Vec<String> {
        let table = self.release.cluster.kubectl(&format!("get -n team-a mcpserver/{id}")).await;
        let (head, row) = table.split_once('\n').unwrap();
        assert!(head.split_whitespace().eq(["NAME", "READY", "URL", "TOOLS", "SKIPPED", "AGE", "ERROR"]), "{table}");
        row.split_whitespace().enumerate().filter(|(column, _)| *column != 5).map(|(_, word)| word.into()).collect()
    }

    async fn all_serve(&self, id: &str, tools: &[&str]) {
        let token = self.release.world.token(id, json!({}));
        for replica in &self.replicas {
            eventually(&format!("{id} serves {tools:?}"), async || {
                let listing = replica.list(id).token(&token).await;
                listing.status == 200 && listing.tool_names().iter().eq(tools)
            })
            .await;
        }
    }

    async fn all_send(&self, id: &str, target: &str) {
        for replica in &self.replicas {
            self.release.call(replica, id).await.success();
            assert_eq!(self.release.world.api.take_one().target, target);
        }
    }
}
