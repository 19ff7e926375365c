//! A configuration whose protection would not hold does not load.

use serde_json::json;
use toolgate_tests::{World, assert_has};

use super::support::{post, source_of};

#[tokio::test]
async fn each_way_for_protection_to_lapse_is_a_load_error() {
    let world = World::new().await;
    world.write("secret", "s3cret");
    let source = |changes| json!({"sources": [world.source(changes)]});
    let when = |condition: &str| json!({"deny": [{"when": condition}]});
    let untagged = source_of(&world, json!({"/run": post("run", "text/plain", json!({}))}), json!({"name": "jobs"}));
    let bound = json!({"tenant": {"claim": "org"}});
    let exchange = |resource: &str| {
        let request = json!({"token_url": world.api.url, "client_id": "gate", "client_secret": {"file": "secret"}, "resource": resource});
        source(json!({"credential": {"token_exchange": request}}))
    };
    let cases = [
        (exchange("orders"), "give a plain name as `audience`"),
        (exchange("https://api.example/#orders"), "without a fragment"),
        (json!({"auth": null}), "`auth` is missing"),
        (json!({"allow": [{"scopes": []}]}), "would match every token"),
        (json!({"allow": [{"claims": {}}]}), "would match every token"),
        (json!({"allow": null}), "`allow` is missing"),
        (json!({"deny": [{"tools": {"names": ["getOrder", "deleteOrdr"]}}]}), "Did you mean `deleteOrder`?"),
        (json!({"confirm": [{"tools": {"tags": ["payment"]}}]}), "`payment` matches no tool"),
        (json!({"deny": [{"tools": {"sources": ["orders"]}}]}), "no source has the `name` `orders`"),
        (json!({"deny": [{"tools": {"methods": []}}]}), "an empty list matches no tool"),
        (
            json!({"sources": [world.source(json!({})), untagged], "deny": [{"tools": {"tags": ["payments"]}}]}),
            "the source `jobs` have no tags",
        ),
        (json!({"deny": [{"claims": {"org": {"id": 1}}}]}), "name a nested claim"),
        (json!({"deny": [{"scopes": ["read write"]}]}), "is not one scope"),
        (json!({"auth": "anonymous", "deny": [{"claims": {"groups": "x"}}]}), "no scopes and no claims"),
        (when("args.id =="), "not valid CEL"),
        (when("matches(arguments, 'a')"), "`arguments` is not known"),
        (when("args.id.startswith('a')"), "no function `startswith`"),
        (when(&format!("{}true{}", "(".repeat(2000), ")".repeat(2000))), "not valid CEL"),
        (source(json!({"bind": {"tenants": {"claim": "org"}}})), "Did you mean `tenant`?"),
        (source(json!({"bind": bound, "headers": {"Tenant": "acme"}})), "would replace it"),
        (json!({"auth": "anonymous", "sources": [world.source(json!({"bind": bound}))]}), "needs the caller's token"),
        (source(json!({"scopes_from_spec": true})), "gives no served tool a scope"),
        (source(json!({"base_url": null, "credential": {"bearer": {"file": "secret"}}})), "needs a `base_url`"),
        (source(json!({"credential": {"signed_identity": {"claims": ["sub"]}}})), "sets `sub` itself"),
        (source(json!({"credential": {"signed_identity": {"claims": ["/org/id"]}}})), "only whole claims"),
        (json!({"auth": {"issuers": ["corp"], "audiences": ["https://mcp.example/server/good"]}}), "would open both"),
    ];
    let mut servers = json!({"good": world.server(json!({}))});
    for (case, (changes, _)) in cases.iter().enumerate() {
        servers[format!("case-{case}")] = world.server(changes.clone());
    }
    world.write("signing.pem", &world.issuer.pem);
    let output =
        world.run(&world.config(servers, json!({"signing_keys": [{"file": "signing.pem"}]})), "check", &[]).await;

    assert_eq!(output.code, 1);
    for (case, (_, expected)) in cases.iter().enumerate() {
        let start = format!("server case-{case}: cli.yaml:");
        let error = output.stderr.lines().find(|line| line.contains(&start));
        assert_has(error.unwrap_or_else(|| panic!("case {case} loads: {output:?}")), expected);
    }
    assert_has(&output.stdout, &format!("{} errors", cases.len()));
}
