//! A template's change reaches every tenant, and its restrictions do so even when the rest cannot.

use serde_json::{Value, json};
use toolgate_tests::{Gateway, World, eventually, merged, refund};

use super::support::{VARIABLES, config, customer, member, read, tenant};

/// One is used before the change and one is not. The third is in `servers_dir`.
const TENANTS: [&str; 3] = ["used", "unused", "filed"];

struct Served {
    world: World,
    gateway: Gateway,
}

fn main_file(world: &World, template: Value, values: Value) -> Value {
    let tenant = tenant(&world.api, values);
    merged(config(world, template, json!({"used": tenant, "unused": tenant})), json!({"servers_dir": "servers"}))
}

impl Served {
    async fn new() -> Self {
        let world = World::new().await;
        world.write("servers/filed.json", tenant(&world.api, json!({})).to_string());
        let config = main_file(&world, customer(&world, json!({})), json!({}));
        let gateway = Gateway::start(world.folder(), config, &VARIABLES).await;
        read(&world, &gateway, "used").await.success();
        Self { world, gateway }
    }

    /// The template without `listOrders`, and with a lower limit.
    fn stricter(&self) -> Value {
        let mut template = customer(&self.world, json!({"deny": [{"tools": {"names": ["listOrders"]}}]}));
        template["values"]["refund_limit"]["default"] = json!(10);
        template
    }

    async fn lists_orders(&self, id: &str) -> bool {
        self.gateway.list(id).token(&member(&self.world, id)).await.tool_names().contains("listOrders")
    }

    async fn all_become_stricter(&self) {
        for id in TENANTS {
            eventually("the rule applies", async || !self.lists_orders(id).await).await;
            let call = |amount| self.gateway.call(id, "refundOrder", refund(amount)).token(&member(&self.world, id));
            call(10).await.success();
            call(11).await.failure();
        }
    }
}

#[tokio::test]
async fn a_change_reaches_every_tenant() {
    let served = Served::new().await;
    served.gateway.rewrite_config(main_file(&served.world, served.stricter(), json!({})));
    served.all_become_stricter().await;
}

#[tokio::test]
async fn a_refused_change_restricts_every_tenant_until_it_is_undone() {
    for (pointer, fault) in [
        ("", json!({"wrokers": 1})),
        ("/templates/customer/server", json!({"instructoins": "Hello"})),
        ("/templates/customer/server", json!({"instructions": {"value": "api_token"}})),
    ] {
        let mut served = Served::new().await;
        let mut config = main_file(&served.world, served.stricter(), json!({}));
        let part = config.pointer_mut(pointer).unwrap();
        *part = merged(part.take(), fault);
        served.gateway.rewrite_config(config);
        served.gateway.log_with("is refused").await;
        served.all_become_stricter().await;

        served.gateway.rewrite_config(main_file(&served.world, customer(&served.world, json!({})), json!({})));
        for id in TENANTS {
            eventually("the tool is back", async || served.lists_orders(id).await).await;
        }
    }
}

#[tokio::test]
async fn a_tenant_that_lacks_a_new_value_is_served_under_the_new_rules() {
    for values in [json!({}), json!({"region": "eu"})] {
        let served = Served::new().await;
        let mut template = served.stricter();
        template["values"]["region"] = json!({});
        template["server"]["sources"][0]["headers"] = json!({"X-Region": {"value": "region"}});
        served.gateway.rewrite_config(main_file(&served.world, template, values));
        served.all_become_stricter().await;
    }
}

#[tokio::test]
async fn a_tenant_is_not_served_without_its_host_or_a_value_that_a_rule_needs() {
    let elsewhere = |template: &mut Value| template["values"]["base_url"]["hosts"] = json!(["example.com"]);
    let new_rule = |template: &mut Value| {
        template["values"]["barred"] = json!({});
        template["server"]["deny"] = json!([{"claims": {"team": {"value": "barred"}}}]);
    };
    for change in [elsewhere, new_rule] {
        let Served { world, gateway } = Served::new().await;
        let mut template = customer(&world, json!({}));
        change(&mut template);
        gateway.rewrite_config(main_file(&world, template, json!({})));
        for id in TENANTS {
            eventually("it is withdrawn", async || read(&world, &gateway, id).await.status == 503).await;
        }
    }
}

#[tokio::test]
async fn a_refused_file_still_removes_a_tenant() {
    let Served { world, gateway } = Served::new().await;
    let mut config = merged(main_file(&world, customer(&world, json!({})), json!({})), json!({"lock": "absent.lock"}));
    config["servers"].as_object_mut().unwrap().remove("used");
    gateway.rewrite_config(config);
    eventually("it is gone", async || read(&world, &gateway, "used").await.status == 404).await;
    read(&world, &gateway, "unused").await.success();
}
