//! The manual's guide works as it is written.

use serde_json::{Value, json};
use toolgate_tests::{Gateway, PUBLIC_URL, World, merged};

const GUIDE: &str = include_str!("../../../../docs/guides/onboard-customers.md");

fn blocks(language: &str) -> Vec<&'static str> {
    GUIDE.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

async fn run_script(world: &World, script: &str) {
    let mut shell = tokio::process::Command::new("sh");
    let output = shell.args(["-ec", script]).current_dir(world.folder()).output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[tokio::test]
#[ignore = "needs curl and openssl"]
async fn the_guide_leads_from_an_empty_folder_to_a_customers_call_and_removal() {
    let world = World::new().await;
    let [sign_token, start, _start_api, steps @ ..] = &blocks("sh")[..] else { panic!("the guide lacks commands") };
    run_script(&world, &sign_token.replace("http://127.0.0.1:8080", PUBLIC_URL)).await;

    assert!(start.starts_with("toolgate serve"));
    let yaml = blocks("yaml");
    let mut config: Value = serde_saphyr::from_str(&yaml[0].replace("127.0.0.1:8081", "127.0.0.1")).unwrap();
    let trial: Value = serde_saphyr::from_str(yaml[1]).unwrap();
    config["issuers"] = trial["issuers"].clone();
    let config = merged(config, json!({"public_url": PUBLIC_URL, "admin_listen": "127.0.0.1:0"}));
    let gateway = Gateway::start(world.folder(), config, &[]).await;

    let script = steps
        .concat()
        .replace("http://127.0.0.1:8080", &gateway.base)
        .replace("http://127.0.0.1:9090", gateway.admin.as_ref().unwrap())
        .replace("http://127.0.0.1:8081", &world.api.url);
    run_script(&world, &script).await;
    assert_eq!(world.api.take_one().header("authorization"), Some("Bearer acmes-own-token"));
    assert_eq!(gateway.get("/server/acme").await.status, 404);
}
