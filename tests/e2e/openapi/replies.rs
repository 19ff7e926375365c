//! A result follows what the API actually sent.

use std::io::Read;

use flate2::Compression;
use flate2::read::{DeflateEncoder, ZlibEncoder};
use serde_json::{Value, json};
use toolgate_tests::{Answer, World, assert_has, get_order, gzip};

const JSON: &[u8] = br#"{"a":1}"#;

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

#[tokio::test]
async fn each_kind_of_reply_becomes_its_kind_of_block() {
    let world = World::new().await;
    let gateway = world.gateway(json!({"s": world.open_server(json!({}))})).await;
    let bytes = |media_type: &str, body: &'static [u8]| Answer::bytes(media_type, body);
    let resource = json!({"uri": "toolgate://reply", "mimeType": "application/pdf", "blob": "AP8="});
    let paged = Answer::empty(204).header("x-total-count", "3").header("set-cookie", "a=b").header("link", "</2>");
    let no_content = text("HTTP 204 No Content: the reply has no content.");
    let successes = [
        (bytes("application/hal+json", JSON), vec![text(r#"{"a":1}"#)], json!({"a": 1})),
        (bytes("application/json", b"\xef\xbb\xbf[1]"), vec![text("[1]")], json!([1])),
        (bytes("application/json; charset=latin1", b"\"\xe9\""), vec![text("\"é\"")], json!("é")),
        (Answer { body: JSON.into(), ..Answer::empty(200) }, vec![text(r#"{"a":1}"#)], json!({"a": 1})),
        (bytes("application/json", b"{cut"), vec![text("{cut")], Value::Null),
        (bytes("application/x-ndjson", b"1\n2"), vec![text("1\n2")], Value::Null),
        (bytes("text/csv; charset=utf-16le", b"\xe9\0"), vec![text("é")], Value::Null),
        (bytes("image/svg+xml", b"<svg/>"), vec![text("<svg/>")], Value::Null),
        (
            bytes("image/jpeg", b"\xff\xd8\xff"),
            vec![json!({"type": "image", "mimeType": "image/jpeg", "data": "/9j/"})],
            Value::Null,
        ),
        (
            bytes("audio/wav", b"\0\xff"),
            vec![json!({"type": "audio", "mimeType": "audio/wav", "data": "AP8="})],
            Value::Null,
        ),
        (bytes("application/pdf", b"\0\xff"), vec![json!({"type": "resource", "resource": resource})], Value::Null),
        (paged, vec![no_content, text("Response headers:\nx-total-count: 3\nlink: </2>")], Value::Null),
    ];
    let call = || get_order(&gateway, "s");
    for (answer, content, structured) in successes {
        world.api.answer(answer);
        let result = call().await.result();
        let got = [&result["content"], &result["structuredContent"], &result["isError"]];
        assert_eq!(got, [&content.into(), &structured, &json!(false)]);
    }

    for (answer, wanted) in [
        (bytes("application/problem+json", JSON).status(422), "HTTP 422 Unprocessable Entity\n{\"a\":1}"),
        (bytes("application/octet-stream", b"no such file").status(404), "HTTP 404 Not Found\nno such file"),
        (bytes("image/png", b"\0\xff").status(500), "HTTP 500 Internal Server Error\n(2 bytes that are not text)"),
        (
            Answer::empty(429).header("retry-after", "9"),
            "HTTP 429 Too Many Requests\nResponse headers:\nretry-after: 9",
        ),
    ] {
        world.api.answer(answer);
        assert_eq!(call().await.failure(), wanted);
    }

    let exact = "[123456789012345678901234567890,1.10,1e400]";
    world.api.answer(Answer::bytes("application/json", exact));
    assert_has(&call().await.body, &format!("\"structuredContent\":{exact}"));
}

#[tokio::test]
async fn each_content_coding_is_undone_within_the_limit() {
    let world = World::new().await;
    let limits = json!({"limits": {"upstream_reply": "64KiB"}});
    let gateway = world.gateway_with(json!({"s": world.open_server(json!({}))}), limits).await;
    let call = |coding: &str, body: Vec<u8>| {
        world.api.answer(Answer::bytes("application/json", body).header("content-encoding", coding));
        get_order(&gateway, "s")
    };
    let mut deflated = Vec::new();
    ZlibEncoder::new(JSON, Compression::fast()).read_to_end(&mut deflated).unwrap();
    // Brotli and Zstandard frames that hold their seven bytes uncompressed.
    let brotli = [b"\x0b\x03\x80", JSON, b"\x03"].concat();
    let zstandard = [b"\x28\xb5\x2f\xfd\x20\x07\x39\0\0", JSON].concat();
    let stacked = gzip(&deflated);
    for (coding, body) in
        [("gzip", gzip(JSON)), ("deflate", deflated), ("br", brotli), ("zstd", zstandard), ("deflate, gzip", stacked)]
    {
        assert_eq!(call(coding, body).await.success().as_bytes(), JSON, "{coding}");
    }
    let mut raw = Vec::new();
    DeflateEncoder::new(JSON, Compression::fast()).read_to_end(&mut raw).unwrap();
    assert_eq!(call("deflate", raw.clone()).await.success().as_bytes(), JSON);
    assert_has(&call("deflate", raw[..raw.len() - 3].into()).await.failure(), "cannot be decoded as `deflate`");

    let frame =
        |content: &[u8]| [b"\x28\xb5\x2f\xfd\0\0", &[(content.len() as u8) << 3 | 1, 0, 0][..], content].concat();
    let skippable = b"\x5e\x2a\x4d\x18\x02\0\0\0no".to_vec();
    let frames =
        [skippable.clone(), frame(&JSON[..3]), frame(b""), skippable.clone(), frame(&JSON[3..]), skippable].concat();
    assert_eq!(call("zstd", frames.clone()).await.success().as_bytes(), JSON);
    // After these frames come a cut one of each kind, no frame, and one whose window is too wide.
    for rest in [&frames[..9], &frames[10..20], b"rest", b"\x28\xb5\x2f\xfd\0\x70\x01\0\0"] {
        assert_has(&call("zstd", [&frames, rest].concat()).await.failure(), "cannot be decoded as `zstd`");
    }
    // Each of these frames repeats a space 1,024 times.
    let repeating = b"\x28\xb5\x2f\xfd\0\0\x03\x20\0 ".repeat(65);
    assert_has(&call("zstd", repeating).await.failure(), "over the limit of 64 KiB");

    // A decoder would fill these windows, of 2 GiB and 1 GiB, before the limit is noticed.
    let wide_zstandard = [b"\x28\xb5\x2f\xfd\0\xa8\x39\0\0", JSON].concat();
    assert_has(&call("zstd", wide_zstandard).await.failure(), "cannot be decoded as `zstd`");
    let wide_brotli = [b"\x11\x1e\x0c\0\x02", JSON, b"\x03"].concat();
    assert_has(&call("br", wide_brotli).await.failure(), "cannot be decoded as `br`");
    assert_has(&call("gzip", JSON.into()).await.failure(), "cannot be decoded as `gzip`");
    assert_has(&call("gzip", gzip(&[b' '; 1 << 20])).await.failure(), "over the limit of 64 KiB");
}
