//! Images and files.

use serde_json::{Value, json};
use toolgate_tests::{Answer, MockApi, World, get_order, mcp_tool, serve_mcp};

const BYTES: &str = "application/octet-stream";

fn kind_and_type(block: &Value) -> Value {
    json!([block["type"], block.get("resource").unwrap_or(block)["mimeType"]])
}

#[tokio::test]
async fn first_bytes_decide_what_is_an_image_and_of_which_type() {
    let world = World::new().await;
    let gateway = world.gateway(json!({"s": world.open_server(json!({}))})).await;
    let cases: [(&str, &[u8], Value); 9] = [
        ("image/jpeg", b"\x89PNG\r\n\x1a\n", json!(["image", "image/png"])),
        (BYTES, b"\xff\xd8\xff\xe0", json!(["image", "image/jpeg"])),
        ("image/gif", b"GIF89a", json!(["image", "image/gif"])),
        ("text/plain", b"RIFF\0\0\0\0WEBPVP8 ", json!(["image", "image/webp"])),
        ("text/plain", b"GIF89a is a format", json!(["text", null])),
        ("image/tiff", b"II*\0", json!(["resource", "image/tiff"])),
        ("image/png", b"II*\0", json!(["resource", BYTES])),
        ("audio/wav", b"RIFF\0\0\0\0WAVE", json!(["audio", "audio/wav"])),
        ("audio/x-mpegurl", b"#EXTM3U", json!(["text", null])),
    ];
    for (stated, body, wanted) in cases {
        world.api.answer(Answer::bytes(stated, body));
        assert_eq!(kind_and_type(&get_order(&gateway, "s").await.result()["content"][0]), wanted, "{stated}");
    }
}

#[tokio::test]
async fn an_upstream_s_images_are_judged_alike() {
    let (world, upstream) = (World::new().await, MockApi::start().await);
    let (jpeg, tiff) = ("/9j/4AAQSkZJRgABAQAA", "SUkqAA==");
    let image = |stated, data| json!({"type": "image", "mimeType": stated, "data": data, "annotations": {}});
    let resource = |uri, stated| json!({"uri": uri, "mimeType": stated, "blob": tiff});
    let embedded = |stated| json!({"type": "resource", "resource": resource("a://b", stated)});
    let demoted =
        |stated| json!({"type": "resource", "resource": resource("toolgate://reply", stated), "annotations": {}});
    let (sent, wanted): (Vec<_>, Vec<_>) = [
        (image("image/jpeg", jpeg), image("image/jpeg", jpeg)),
        (image("image/png", jpeg), image("image/jpeg", jpeg)),
        (image("image/tiff", tiff), demoted("image/tiff")),
        (image("image/png", tiff), demoted(BYTES)),
        (embedded("image/png"), embedded(BYTES)),
        (embedded("image/tiff"), embedded("image/tiff")),
    ]
    .into_iter()
    .unzip();
    serve_mcp(&upstream, json!([mcp_tool("draw", "Draws")]), json!({"result": {"content": sent}}));
    let gateway = world.gateway(json!({"s": {"auth": "anonymous", "sources": [{"mcp": upstream.url}]}})).await;
    assert_eq!(gateway.call("s", "draw", json!({})).await.result()["content"], json!(wanted));
}

#[tokio::test]
async fn a_download_keeps_its_name() {
    let world = World::new().await;
    let gateway = world.gateway(json!({"s": world.open_server(json!({}))})).await;
    let download = |media_type, disposition: &str| {
        world.api.answer(Answer::bytes(media_type, "{}").header("content-disposition", disposition));
        get_order(&gateway, "s")
    };
    for (disposition, path) in [
        ("attachment; filename=a.pdf; size=2", "/a.pdf"),
        (r#"inline; x="filename=b"; FileName = "a; \"b\"?#.pdf""#, "/a%3B%20%22b%22%3F%23.pdf"),
        ("attachment; filename=EUR.pdf; filename*=UTF-8'en'%e2%82%ac.pdf", "/%E2%82%AC.pdf"),
        ("attachment; filename*=iso-8859-1''%A3.pdf", "/%C2%A3.pdf"),
        ("attachment; filename*=UTF-8''%ff; filename=a%20b.pdf", "/a%20b.pdf"),
        ("attachment; filename*=UTF-8''..%2F..%2Fa%0A%E2%80%AE.pdf", "/a.pdf"),
        (r#"attachment; filename="C:\files\a.pdf""#, "/a.pdf"),
        ("attachment; filename=..", ""),
        ("attachment", ""),
    ] {
        let result = download("application/pdf", disposition).await.result();
        assert_eq!(result["content"][0]["resource"]["uri"], format!("toolgate://reply{path}"), "{disposition}");
    }
    let named = "attachment; filename=a.csv";
    assert_eq!(
        download("text/csv", named).await.success(),
        "{}\nResponse headers:\ncontent-disposition: filename=\"a.csv\""
    );
    // Spring names every JSON reply `f.txt`.
    assert_eq!(download("application/json", "inline;filename=f.txt").await.success(), "{}");
}
