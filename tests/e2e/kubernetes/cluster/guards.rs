//! The author of a resource gets nothing beyond the namespace's grant. All that is out of bounds here is the test's own.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::Algorithm;
use serde_json::{Value, json};
use toolgate_tests::{Answer, Gateway, Issuer, MockApi, ORDERS_SPEC, PUBLIC_URL, eventually, merged, spec_with};

use super::release::{Release, config_map, from_secret, host, readiness, secret, text};

struct Scene {
    gateway: Gateway,
    release: Release,
    /// Granted as a host, but not for signed identities.
    shared: MockApi,
    /// Granted to nobody.
    forbidden: MockApi,
}

#[tokio::test]
#[ignore = "needs kube-apiserver, etcd, kubectl, helm and redis-server"]
async fn a_resource_stays_within_its_grant() {
    let (release, shared, forbidden) = (Release::prepare().await, MockApi::start().await, MockApi::start().await);
    let (world, own) = (&release.world, host(&release.world.api));
    let mut unlabelled = secret("team-a", "unlabelled", "not for the gateway");
    unlabelled["metadata"]["labels"] = json!({});
    let secrets = [
        secret("gateway", "signing", &Issuer::new("", Algorithm::ES256).pem),
        secret("team-a", "own", "team a's token"),
        secret("team-b", "theirs", "team b's token"),
        config_map("team-b", "theirs", json!({"key": ORDERS_SPEC})),
        unlabelled,
    ];
    release.cluster.apply(&secrets).await;
    let operators =
        world.server(json!({"sources": [world.source(json!({"openapi": world.folder().join("orders.yaml")}))]}));
    let values = json!({
        "namespaces": {
            "team-*": {"hosts": [own, host(&shared)], "signs_for": [own], "issuers": ["corp"]},
            "team-b": {"hosts": [own], "servers": ["*"]},
        },
        "signingKeys": {"existingSecret": "signing"},
        "config": {
            "issuers": {"staff": {"url": "https://staff.example", "jwks_file": "corp.jwks.json"}},
            "servers": {"operators": operators},
        },
    });
    release.install(values).await;
    let scene = Scene { gateway: release.replica().await, release, shared, forbidden };
    scene.what_is_not_granted_is_refused().await;
    scene.a_server_id_cannot_be_taken().await;
    scene.references_and_servers_of_a_spec_lead_nowhere_else().await;
    scene.redirects_lead_nowhere_else().await;
    scene.an_identity_is_signed_for_the_tenants_own_api().await;
    assert_eq!(scene.forbidden.count(), 0, "{:?}", scene.forbidden.take());
    scene.a_grant_that_is_withdrawn_leaves_no_last_good_state().await;
}

impl Scene {
    /// Changes of a source, each with what its refusal says.
    fn refused_sources(&self) -> Vec<(Value, &'static str)> {
        let (world, away, shared) = (&self.release.world, &self.forbidden.url, &self.shared.url);
        let (file, marker) = (world.folder().join("orders.yaml"), world.folder().join("marker"));
        let bearer = |secret| json!({"credential": {"bearer": secret}});
        let oauth = |changes| {
            let request = json!({"token_url": shared, "client_id": "a", "client_secret": from_secret("own")});
            json!({"credential": {"token_exchange": merged(request, changes)}})
        };
        let signed = |settings, changes| merged(json!({"credential": {"signed_identity": settings}}), changes);
        let without_spec = |changes| merged(json!({"openapi": null, "base_url": null}), changes);
        let graphql = |changes| {
            let source = json!({"graphql": self.shared.url, "operations": {"inline": "query A { a }"}});
            without_spec(merged(source, changes))
        };
        let (files, hosts) = ("cannot name the gateway's files", "is not among the `hosts`");
        vec![
            (json!({"openapi": file}), files),
            (json!({"openapi": format!("file://{}", file.display())}), "not a whole URL"),
            (json!({"overlays": [file]}), files),
            (graphql(json!({"operations": [file]})), files),
            (graphql(json!({"schema": file})), files),
            (graphql(json!({"schema": self.forbidden.url})), hosts),
            (graphql(json!({"graphql": self.forbidden.url})), hosts),
            (json!({"tls": {"ca_file": file}}), files),
            (json!({"tls": {"cert": {"file": file}, "key": from_secret("own")}}), files),
            (json!({"headers": {"X-Key": {"env": "OPERATOR_SECRET"}}}), files),
            (json!({"proxy": {"url": shared, "password": {"env": "OPERATOR_SECRET"}}}), files),
            (bearer(json!({"env": "OPERATOR_SECRET"})), files),
            (bearer(json!({"file": "../state-keys/key"})), files),
            (oauth(json!({"tls": {"ca_file": file}})), files),
            (bearer(from_secret("theirs")), "`team-a` has no Secret `theirs`"),
            (bearer(from_secret("unlabelled")), "`team-a` has no Secret `unlabelled`"),
            (bearer(json!({"secret": {"namespace": "team-b", "name": "theirs", "key": "key"}})), "credential.bearer"),
            (json!({"openapi": {"config_map": {"name": "theirs", "key": "key"}}}), "has no ConfigMap `theirs`"),
            (json!({"base_url": null}), "must say where its API is"),
            (json!({"base_url": away}), hosts),
            (json!({"base_url": format!("{away}/{}", host(&world.api))}), hosts),
            (json!({"base_url": format!("{shared}@{}", host(&self.forbidden))}), "user name or password"),
            (json!({"openapi": away}), hosts),
            (json!({"overlays": [away]}), hosts),
            (json!({"proxy": {"url": away}}), hosts),
            (oauth(json!({"token_url": away})), hosts),
            (oauth(json!({"proxy": {"url": away}})), hosts),
            (json!({"headers": {"HOST": host(&self.forbidden)}}), "could lead to another host"),
            (json!({"openapi": shared, "refresh": "1s"}), "at most every 5s"),
            (signed(json!({}), json!({"base_url": shared})), "is not among the `signs_for`"),
            (signed(json!({"audience": shared}), json!({})), "only for the source's own URL"),
            (signed(json!({}), json!({"proxy": {"url": shared}})), "only for the source's own URL"),
            (without_spec(json!({"mcp": away})), hosts),
            (without_spec(json!({"command": ["touch", marker]})), "cannot run code"),
            (without_spec(json!({"module": "any"})), "cannot run code"),
        ]
    }

    async fn what_is_not_granted_is_refused(&self) {
        let release = &self.release;
        let sources = self.refused_sources().into_iter();
        let mut specs: Vec<_> = sources.map(|(it, why)| (json!({"sources": [release.source(it)]}), why)).collect();
        let audience = format!("{PUBLIC_URL}/server/operators");
        let limit = |requests: u32, window: &str| json!({"per": "server", "requests": requests, "window": window});
        specs.extend([
            (json!({"auth": "anonymous"}), "not granted `anonymous`"),
            (json!({"sessions": {"max": 1_000_000}}), "sessions, idle for at most 24h"),
            (json!({"sessions": {"idle_timeout": "25h"}}), "sessions, idle for at most 24h"),
            (json!({"rate_limits": [limit(1, "32d")]}), "windows of at most 31 days"),
            (json!({"rate_limits": Vec::from_iter((1..=33).map(|uses| limit(uses, "1m")))}), "at most 32 rate limits"),
            (json!({"auth": {"issuers": ["staff"]}}), "is not among the `issuers`"),
            (json!({"auth": {"issuers": ["corp"], "audiences": [audience]}}), "is not among the `audiences`"),
            (json!({"auth": {"issuers": ["corp"], "claims": {"tenant": null}}}), "spec.auth.claims"),
            (json!({"deny": [{"claims": {"groups": null}}]}), "spec.deny[0].claims"),
            (json!({"issuers": {"own": {"url": self.forbidden.url}}}), "unknown key `issuers`"),
        ]);
        let resource = |(number, (changes, _)): (usize, &(Value, &str))| {
            let mut server = release.server(&format!("team-a.case-{number}"), json!({}));
            server["spec"] = merged(server["spec"].take(), changes.clone());
            server
        };
        let servers: Vec<Value> = specs.iter().enumerate().map(resource).collect();
        // Unlike a server-side apply, this lets the API server drop the nulls that the CRD does not ask for.
        let all: String = servers.iter().map(Value::to_string).collect();
        release.cluster.try_kubectl("create --filename=-", &all).await.unwrap();
        for (server, (_, why)) in servers.iter().zip(&specs) {
            let status = release.status(server).await;
            assert_eq!(readiness(&status), ("False", "NotServing"), "{server}");
            assert!(text(&status["error"]).contains(why), "{why}: {status}");
            assert_eq!(release.call(&self.gateway, text(&server["metadata"]["name"])).await.status, 503);
        }
        assert_eq!((release.world.api.count(), self.shared.count()), (0, 0));
        assert!(!release.world.folder().join("marker").exists());
    }

    async fn a_server_id_cannot_be_taken(&self) {
        let (release, api) = (&self.release, &self.release.world.api);
        release.settle(&release.server("team-a", json!({}))).await;
        for (namespace, id, why) in [
            ("team-a", "team-b", "is not among the `servers`"),
            ("team-a", "team-ab", "is not among the `servers`"),
            ("stranger", "stranger", "does not include `stranger`"),
            ("team-b", "team-a", "is taken"),
            ("team-b", "operators", "is taken"),
        ] {
            let mut server = release.server(id, json!({"base_url": format!("{}/usurped", api.url)}));
            server["metadata"]["namespace"] = json!(namespace);
            let status = release.settle(&server).await;
            assert!(text(&status["error"]).contains(why) && status["url"].is_null(), "{status}");
            let healthy = &status["conditions"][1];
            assert_eq!((text(&healthy["type"]), text(&healthy["reason"])), ("Healthy", "Down"));
            let url = format!("{}/api/servers?filter=turned_away", self.gateway.admin.as_ref().unwrap());
            let listed = toolgate_tests::Reply::read(self.gateway.http.get(url).send().await.unwrap()).await.message();
            let is_it = |row: &&Value| row["id"] == format!("{namespace}/{id}") && row["is_turned_away"] == true;
            let row = listed["servers"].as_array().unwrap().iter().find(is_it).unwrap();
            assert!(text(&row["faults"][0]["message"]).contains(why), "{row}");
            let reply = release.call(&self.gateway, id).await;
            match why {
                "is taken" => assert_eq!(api.take_one().target, "/tenants/t/orders"),
                _ => assert_eq!(reply.status, 404),
            }
        }
    }

    async fn references_and_servers_of_a_spec_lead_nowhere_else(&self) {
        let (release, away) = (&self.release, &self.forbidden.url);
        let file = release.world.write("parameter.json", json!({"name": "a", "in": "query", "schema": {}}).to_string());
        let refer = |to: String| json!({"parameters": [{"$ref": to}]});
        let spec = spec_with(json!({
            "kept": {"servers": [{"url": away}]},
            "byUrl": refer(format!("{away}/parameter.json")),
            "byHost": refer(format!("//{}/parameter.json", host(&self.forbidden))),
            "byFile": refer(format!("file://{}", file.display())),
        }));
        self.shared.answer(Answer::json(spec.clone()));
        for (id, openapi) in
            [("team-a.inline", json!({"inline": spec.to_string()})), ("team-a.url", json!(self.shared.url))]
        {
            let status = release.settle(&release.server(id, json!({"openapi": openapi}))).await;
            assert_eq!((&status["tools"], &status["skipped"]), (&json!(1), &json!(3)), "{status}");
            self.gateway.call(id, "kept", json!({})).token(&release.world.token(id, json!({}))).await.success();
            assert_eq!(release.world.api.take_one().target, "/kept");
        }
    }

    async fn redirects_lead_nowhere_else(&self) {
        let (release, shared) = (&self.release, &self.shared.url);
        self.shared.answer(Answer::empty(307).header("location", &self.forbidden.url));
        let status =
            release.settle(&release.server("team-a.moved", json!({"openapi": format!("{shared}/moved")}))).await;
        assert!(text(&status["error"]).contains("only within an origin"), "{status}");

        let request =
            json!({"token_url": format!("{shared}/token"), "client_id": "a", "client_secret": from_secret("own")});
        for (id, changes, target) in [
            ("team-a.api", json!({"base_url": shared}), "/tenants/t/orders"),
            ("team-a.token", json!({"credential": {"client_credentials": request}}), "/token"),
        ] {
            release.settle(&release.server(id, changes)).await;
            assert!(release.call(&self.gateway, id).await.body.contains("307"));
            assert!(self.shared.take().iter().any(|seen| seen.target == target));
        }
    }

    async fn an_identity_is_signed_for_the_tenants_own_api(&self) {
        let (release, api, id) = (&self.release, &self.release.world.api, "team-a.signed");
        release.settle(&release.server(id, json!({"credential": {"signed_identity": {}}}))).await;
        release.call(&self.gateway, id).await.success();
        let seen = api.take_one();
        let claims = BASE64_URL_SAFE_NO_PAD.decode(seen.header("authorization").unwrap().split('.').nth(1).unwrap());
        let claims: Value = serde_json::from_slice(&claims.unwrap()).unwrap();
        assert_eq!((text(&claims["aud"]), text(&claims["server"])), (api.url.as_str(), id));
    }

    async fn a_grant_that_is_withdrawn_leaves_no_last_good_state(&self) {
        let (release, id) = (&self.release, "team-a.api");
        let config = std::fs::read_to_string(&self.gateway.config_file).unwrap();
        std::fs::write(&self.gateway.config_file, config.replace(host(&self.shared), host(&release.world.api)))
            .unwrap();
        eventually("the server is off", async || release.call(&self.gateway, id).await.status == 503).await;
        release.status_once(&release.server(id, json!({})), |status| status["url"].is_null()).await;
    }
}
