//! A validation error names the argument that is wrong, and says what would be right.

use serde_json::{Value, json};
use toolgate_tests::{World, assert_has};

use super::support::{reference, serve, spec_taking};

#[tokio::test]
async fn each_fault_is_one_line_with_its_cure() {
    let craft = |kind: &str, part: &str| json!({"required": ["kind", part], "properties": {"kind": {"const": kind}}});
    let schemas = json!({"Raft": craft("Raft", "logs"), "Canoe": craft("Canoe", "paddles")});
    let crafts = json!([reference("Raft"), reference("Canoe")]);
    let closed = json!({"properties": {"colour": {}}, "patternProperties": {"^x-": {}}, "additionalProperties": false});
    let message = json!({"properties": {"role": {"enum": ["user"]}}});
    let table = [
        (
            json!({"anyOf": [reference("Raft"), message]}),
            json!({"role": "human"}),
            r#"`@.role` must be one of: "user""#,
        ),
        (json!({"type": "integer"}), json!("VII"), r#"`@`: "VII" is not of type "integer""#),
        (json!({"maxLength": 2}), json!("abc"), r#"`@`: "abc" is longer than 2 characters"#),
        (json!({"enum": ["a", 1]}), json!("b"), r#"`@` must be one of: "a", 1"#),
        (json!({"oneOf": [{"const": "a"}, {"const": "b"}]}), json!("c"), r#"`@` must be one of: "a", "b""#),
        (
            json!({"anyOf": [{"type": "string"}, {"type": "null"}]}),
            json!([]),
            r#"`@`: the array is not of type "string" or "null""#,
        ),
        (json!({"oneOf": crafts}), json!({"kind": "Canoe", "logs": 1}), "`@.paddles` is required"),
        (json!({"oneOf": crafts}), json!({"kind": "Punt"}), r#"`@.kind` must be one of: "Raft", "Canoe""#),
        (
            json!({"oneOf": crafts, "discriminator": {"propertyName": "kind"}}),
            json!({"kind": "Raft"}),
            "`@.logs` is required",
        ),
        (
            json!({"oneOf": [{"type": "object", "required": ["a"]}, {"allOf": [{"required": ["b"]}, {"type": "object"}]}]}),
            json!({"a": 1, "b": 2}),
            "`@` fits several of its variants, but must fit exactly one",
        ),
        (closed, json!({"x-a": 1, "color": 1}), "`@.color` is not a known field; leave it out. Did you mean `colour`?"),
        (
            json!({"allOf": [{"properties": {"a": {}}}], "unevaluatedProperties": false}),
            json!({"a": 1, "zzz": 1}),
            "`@.zzz` is not a known field; leave it out.",
        ),
        (json!({"prefixItems": [{}], "items": false}), json!([1, 2]), "`@[1]` is not allowed; leave it out"),
        (
            json!({"additionalProperties": {"minimum": 1}}),
            json!({"a/b": 0}),
            "`@.a/b`: 0 is less than the minimum of 1",
        ),
        (json!({"if": {"required": ["a"]}, "then": {"required": ["b"]}}), json!({"a": 1}), "`@.b` is required"),
        (json!({"dependentRequired": {"a": ["b"]}}), json!({"a": 1}), "`@.b` is required"),
        (json!({"not": {"const": 0}}), json!(0), r#"`@`: it must not fit {"const":0}"#),
    ];
    let fields: Value = table.iter().enumerate().map(|(n, (schema, ..))| (format!("f{n}"), schema.clone())).collect();
    let world = World::new().await;
    let gateway = serve(&world, &spec_taking(json!({"properties": fields}), schemas)).await;
    for (n, (_, value, wanted)) in table.into_iter().enumerate() {
        let fault = gateway.call("s", "send", json!({"body": {format!("f{n}"): value}})).await.failure();
        let wanted = wanted.replace('@', &format!("body.f{n}"));
        let without_fields = fault.split("\nThe fields of ").next().unwrap();
        assert_eq!(without_fields, format!("The arguments are not valid, so nothing was sent:\n- {wanted}"));
    }
    assert_eq!(world.api.count(), 0);
}

#[tokio::test]
async fn a_value_may_fit_several_variants_of_a_one_of_but_must_fit_one() {
    let variants = json!([{"type": "object", "required": ["subject"]}, {"type": "object"}]);
    let fields = json!({"alone": {"oneOf": variants}, "beside": {"oneOf": variants, "anyOf": [{"maxProperties": 1}]}});
    let world = World::new().await;
    let gateway = serve(&world, &spec_taking(json!({"properties": fields}), json!({}))).await;
    let fitting_both = json!({"body": {"alone": {"subject": "a"}, "beside": {"subject": "a"}}});
    gateway.call("s", "send", fitting_both).await.success();
    for (body, wanted) in [
        (json!({"alone": 1}), r#"`body.alone`: 1 is not of type "object""#),
        (json!({"beside": 1}), r#"`body.beside`: 1 is not of type "object""#),
        (json!({"beside": {"a": 1, "b": 2}}), "`body.beside`: the object has more than 1 property"),
    ] {
        assert_has(&gateway.call("s", "send", json!({"body": body})).await.failure(), wanted);
    }
    assert_eq!(world.api.count(), 1);
}
