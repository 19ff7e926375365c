//! A spec and a configuration give the same tools however an editor saved them.

use toolgate_tests::{ORDERS_SPEC, World, assert_has, run};

const CONFIG: &str = r#"servers:
  shop:
    auth: anonymous
    sources:
      - openapi: "spécs/commandes à jour.yaml"
        base_url: "BASE_URL"
        overrides:
          listOrders:
            description: "Les commandes, déjà triées."
"#;

#[tokio::test]
async fn encodings_line_ends_quotes_and_indentation_change_nothing() {
    fn each_line(text: &str, change: impl Fn(&str) -> String) -> Vec<u8> {
        text.lines().flat_map(|line| (change(line) + "\n").into_bytes()).collect()
    }
    fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
    }
    type Save = fn(&str) -> Vec<u8>;
    let forms: [(&str, Save); 9] = [
        ("a byte order mark", |text| format!("\u{feff}{text}").into()),
        ("UTF-16, little-endian", |text| utf16(text, u16::to_le_bytes)),
        ("UTF-16, big-endian", |text| utf16(text, u16::to_be_bytes)),
        ("CRLF", |text| text.replace('\n', "\r\n").into()),
        ("single quotes", |text| text.replace('"', "'").into()),
        ("an indented document", |text| each_line(text, |line| format!("    {line}"))),
        ("trailing blanks", |text| each_line(text, |line| format!("{line} \t"))),
        ("document markers", |text| format!("%YAML 1.2\n---\n# A comment\n{text}...\n").into()),
        ("JSON with tabs", |text| {
            format!("{:#}", serde_saphyr::from_str::<serde_json::Value>(text).unwrap()).replace("  ", "\t").into()
        }),
    ];
    let world = World::new().await;
    let tools = async |save: Save| {
        world.write("toolgate.yaml", save(&CONFIG.replace("BASE_URL", &world.api.url)));
        world.write("spécs/commandes à jour.yaml", save(&ORDERS_SPEC.replace("name: limit", "name: quantité")));
        let output = run(world.folder(), &["tools", "--config", "toolgate.yaml", "--json"], &[]).await;
        output.stdout + &output.stderr
    };
    let clean = tools(|text| text.into()).await;
    assert_has(&clean, "déjà triées");
    assert_has(&clean, "\"quantit\"");
    for (name, save) in forms {
        assert_eq!(tools(save).await, clean, "{name}");
    }
}
