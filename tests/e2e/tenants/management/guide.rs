//! The manual's guide works as it is written.

use serde_json::{Value, json};
use toolgate_tests::{Gateway, PUBLIC_URL, World, binary, merged};

const PAGE: &str = include_str!("../../../../docs/reference/management.md");

fn blocks(language: &str) -> Vec<&'static str> {
    let guide = PAGE.split("\n## ").find(|section| section.starts_with("A first customer")).unwrap();
    guide.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

#[tokio::test]
#[ignore = "needs curl"]
async fn the_guide_leads_from_an_empty_folder_to_a_customers_call() {
    let world = World::new().await;
    let mut config: Value =
        serde_saphyr::from_str(&blocks("yaml")[0].replace("*.customers.example.com", "127.0.0.1")).unwrap();
    config["issuers"]["corp"] = json!({"url": world.issuer.url, "jwks_file": "corp.jwks.json"});
    let config = merged(config, json!({"public_url": PUBLIC_URL, "admin_listen": "127.0.0.1:0"}));
    let gateway = Gateway::start(world.folder(), config, &[]).await;

    let [start, steps @ ..] = &blocks("sh")[..] else { panic!("the guide has no commands") };
    assert!(start.starts_with("toolgate serve"));
    let script = steps
        .concat()
        .replace("toolgate.yaml", gateway.config_file.to_str().unwrap())
        .replace("toolgate call", &format!("{} call", binary().display()))
        .replace("http://127.0.0.1:9090", gateway.admin.as_ref().unwrap())
        .replace("https://acme.customers.example.com", &world.api.url);
    let token = world.issuer.token(json!({"aud": format!("{PUBLIC_URL}/management"), "groups": ["platform"]}));
    let mut shell = tokio::process::Command::new("sh");
    let output = shell.args(["-ec", &script]).current_dir(world.folder()).env("TOKEN", token).output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(world.api.take_one().header("authorization"), Some("Bearer acmes-own-token"));
}
