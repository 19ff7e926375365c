//! Specs and files are read as their authors meant them.

use serde_json::{Value, json};
use toolgate_tests::{World, assert_has};

use super::support::{reference, serve, spec_taking};

/// Each row is a schema, a value that it takes and one that it refuses.
async fn check_table(table: &[(Value, Value, Value)], schemas: Value) {
    let fields: Value = table.iter().enumerate().map(|(n, row)| (format!("f{n}"), row.0.clone())).collect();
    let world = World::new().await;
    let gateway = serve(&world, &spec_taking(json!({"properties": fields}), schemas)).await;
    for (n, (schema, fitting, other)) in table.iter().enumerate() {
        for (value, is_sent) in [(fitting, true), (other, false)] {
            let result = gateway.call("s", "send", json!({"body": {format!("f{n}"): value}})).await.result();
            assert_eq!(world.api.take().len(), usize::from(is_sent), "{value} for {schema}: {result}");
        }
    }
}

#[tokio::test]
async fn schemas_that_contradict_themselves_are_relaxed_and_no_more() {
    let schemas = json!({
        "Closed": {"type": "object", "properties": {"a": {"type": "integer"}}, "additionalProperties": false},
        "Extended": {"allOf": [reference("Closed"), {"required": ["b"], "properties": {"b": {}, "c": {}}}]},
        "Person": {"required": ["id"], "properties": {"id": {"readOnly": true}, "name": {"type": "string"}}},
        "Firm": {"required": ["vat"], "properties": {"vat": {"readOnly": true}, "name": {"type": "string"}}},
        "Party": {"oneOf": [reference("Person"), reference("Firm")]},
    });
    let table = [
        (json!({"required": ["a"], "additionalProperties": false}), json!({"a": 1}), json!({"a": 1, "z": 1})),
        (
            json!({"anyOf": [{"properties": {"a": {}}}], "additionalProperties": false}),
            json!({"a": 1}),
            json!({"z": 1}),
        ),
        (reference("Extended"), json!({"a": 1, "b": 1, "c": 1}), json!({"b": 1, "z": 1})),
        (reference("Closed"), json!({"a": 1}), json!({"b": 1})),
        (json!({"allOf": [reference("Closed"), {"properties": {"b": {}}}]}), json!({"a": 1}), json!({"b": 1})),
        (reference("Party"), json!({"name": "Ann"}), json!({"name": []})),
        (json!({"type": ["integer", "null"], "enum": ["Low", null]}), json!("Low"), json!(1)),
        (json!({"type": "integer", "enum": [0.5, 1.5]}), json!(0.5), json!(1)),
        (json!({"type": "object", "const": "on"}), json!("on"), json!({})),
        (json!({"type": "array", "items": {"type": "integer"}, "enum": ["a"]}), json!(["a"]), json!(["b"])),
    ];
    check_table(&table, schemas).await;
}

#[tokio::test]
async fn patterns_are_read_as_javascript_reads_them() {
    let table = [
        (r"^\<a\>$", "<a>", "a"),
        (r"^[\<\>]+$", "<>", "a"),
        (r"^a\b", "aé", "ab"),
        (r"^[\u0000-\uFFFF]+$", "a😀", ""),
        (r"^(?!x)[\x20-\uffff]*$", "😀", "\n"),
        (r"^[^\uD800-\uDFFF]+$", "é", "😀"),
        (r"^[\uD800-\uDBFF][\uDC00-\uDFFF]$", "😀", "a"),
        (r"^\uD83D[\uDE00-\uDE4F]$", "😀", "🚀"),
        (r"^\uD83D\uDE00$", "😀", "a"),
        (r"^[\w-.]+$", "a-.", "/"),
        (r"^{\d{2}}$", "{12}", "12"),
    ];
    let mut rows =
        table.map(|(pattern, fitting, other)| (json!({"pattern": pattern}), json!(fitting), json!(other))).to_vec();
    let keyed = json!({"patternProperties": {r"^\<[\w-.]+$": {}}, "additionalProperties": false});
    rows.push((keyed, json!({"<a-": 1}), json!({"a": 1})));
    check_table(&rows, json!({})).await;
}

#[tokio::test]
async fn control_characters_in_yaml_keep_their_value() {
    let world = World::new().await;
    let options = "[a\u{9f}, 'b\u{80}', \"c\u{1b}\u{7f}\u{ffff}\"]";
    let parameter = format!("{{name: q, in: query, schema: {{enum: {options}}}}}");
    let operation =
        format!("      operationId: find\n      description: |\n        \u{9d}\n      parameters: [{parameter}]\n");
    world.write("api.yaml", format!("openapi: 3.0.4 # \u{81}\npaths:\n  /a:\n    get:\n{operation}"));
    let gateway = world.gateway(json!({"s": world.open_server(json!({"openapi": "api.yaml"}))})).await;
    for value in ["a\u{9f}", "b\u{80}", "c\u{1b}\u{7f}\u{ffff}"] {
        gateway.call("s", "find", json!({"q": value})).await.success();
    }
    gateway.call("s", "find", json!({"q": "a"})).await.failure();
}

#[tokio::test]
async fn a_body_goes_as_multipart_when_it_holds_a_file_in_any_form_of_data_url() {
    let offer = json!({"schema": {"type": "object", "properties": {"file": {"type": "string", "format": "binary"}}}});
    let mut spec = spec_taking(json!({}), json!({}));
    spec["paths"]["/things"]["post"]["requestBody"]["content"] =
        json!({"application/json": offer, "multipart/form-data": offer});
    let world = World::new().await;
    let gateway = serve(&world, &spec).await;
    gateway.call("s", "send", json!({"body": {"tags": [], "due": null}})).await.success();
    let seen = world.api.take_one();
    assert_eq!(seen.header("content-type"), Some("application/json"));
    assert_has(&String::from_utf8_lossy(&seen.body), r#""tags":[]"#);

    for (url, name, media_type, content) in [
        ("data:,a%20b, 100% #1", "file.txt", "text/plain", "a b, 100% #1"),
        ("DATA:text/csv;charset=utf-8;name=a.csv,é,b\n1,2", "a.csv", "text/csv; charset=utf-8", "é,b\n1,2"),
        ("data:text/html;name=a.htm,data:image/png;base64,aGk=", "a.htm", "text/html", "data:image/png;base64,aGk="),
        ("data:text/plain;name=a,b.txt;base64,aGk=", "a,b.txt", "text/plain", "hi"),
        ("data:text/plain;name=\"a,b.txt\",hi", "a,b.txt", "text/plain", "hi"),
        ("data:text/plain;name=\"a;b.txt\",x", "a;b.txt", "text/plain", "x"),
        ("data:;BASE64,aGk%3D", "file", "application/octet-stream", "hi"),
        ("data:text/plain;charset=x\r\ny: z;name=../a,", "a", "text/plain", ""),
    ] {
        gateway.call("s", "send", json!({"body": {"file": url}})).await.success();
        let wanted = format!("filename=\"{name}\"\r\nContent-Type: {media_type}\r\n\r\n{content}\r\n--");
        assert_has(&String::from_utf8_lossy(&world.api.take_one().body), &wanted);
    }
    assert_has(
        &gateway.call("s", "send", json!({"body": {"file": "data:text/plain"}})).await.failure(),
        "needs a comma",
    );
    let paths =
        ["/home/me/myfiles", "/tmp/report", "/Users/Me/a b", r"C:\x", "./a.txt", "~/a", "a.pdf", "docs/reports"];
    for location in paths.into_iter().chain(["https://files.example/a", "file:///a"]) {
        let error = gateway.call("s", "send", json!({"body": {"file": location}})).await.failure();
        assert_has(&error, "Give the file's contents");
    }
    // A JPEG, an MP3, an xz archive, UTF-16, and what looks like a path but is said to be base64
    for content in ["/9j/4AAQSkZJRgAB", "//uQxAAA", "/Td6WFoAAATm", "//5oAGkA", "data:;base64,/home/me/myfiles"] {
        gateway.call("s", "send", json!({"body": {"file": content}})).await.success();
    }
}
