//! Arguments are converted only where their schema rejects them, and only where there is one way to.

#![cfg(test)]

use fastrand::Rng;
use serde_json::{Value, json};
use toolgate_core::schema::{Conversions, Schema, describe_invalid_arguments, read_as_meant};
use toolgate_core::{Arguments, budget};

const DEPTH: usize = 128;

fn parse(text: &str) -> Arguments {
    Arguments::parse(&text.to_owned().into(), DEPTH).unwrap()
}

/// The text that would be sent for a read, or the error.
fn read(schema: &Schema, text: &str) -> Result<String, String> {
    let validator = schema.validator().unwrap();
    let mut arguments = parse(text);
    if read_as_meant(&validator, &mut arguments, Conversions::of_function(true, DEPTH)) {
        Ok(String::from_utf8(arguments.document().text().to_vec()).unwrap())
    } else {
        Err(describe_invalid_arguments(&validator, arguments.root()))
    }
}

/// A tool whose one argument, `a`, has this schema.
fn taking(schema: &Value) -> Schema {
    let tree = json!({"properties": {"n": {"type": "integer"}, "kids": {"items": {"$ref": "#/$defs/Tree"}}}});
    Schema::verbatim(&json!({"properties": {"a": schema}, "required": ["a"], "$defs": {"Tree": tree}}))
}

#[track_caller]
fn check(schema: &Value, cases: &[(&str, Option<&str>)]) {
    let tool = taking(schema);
    for (given, sent) in cases {
        let wanted = sent.map(|sent| format!(r#"{{"a":{sent}}}"#));
        assert_eq!(read(&tool, &format!(r#"{{"a":{given}}}"#)).ok(), wanted, "{given} as {schema}");
    }
}

#[test]
fn only_exact_spellings_are_converted_and_every_digit_is_kept() {
    let (long, long_text) = ("123456789012345678901234567891", r#""123456789012345678901234567891""#);
    let integer = json!({"type": "integer"});
    check(&integer, &[(r#""7""#, Some("7")), (r#""-\u0037""#, Some("-7")), (long_text, Some(long))]);
    for inexact in ["007", "+7", " 7", "7 ", "7.5", "0x7", "7,8", "1e999", "NaN", "-", "true", "null", "", r#"\"7\""#] {
        check(&integer, &[(&format!("\"{inexact}\""), None)]);
    }
    check(&json!({"type": "number"}), &[(r#""0.10000000000000000001""#, Some("0.10000000000000000001"))]);
    check(&json!({"type": "boolean"}), &[(r#""false""#, Some("false")), (r#""1""#, None), ("1", None)]);
    check(
        &json!({"type": "string"}),
        &[(long, Some(long_text)), ("1.10", Some(r#""1.10""#)), ("1e3", None), ("true", None)],
    );
    check(&json!({"type": "string", "format": "date-time"}), &[("1700000000", None)]);
    check(&json!({"type": "string", "contentEncoding": "base64"}), &[("1234", None)]);
    check(
        &json!({"enum": [1, "2", "true"]}),
        &[(r#""1""#, Some("1")), ("2", Some(r#""2""#)), ("true", Some(r#""true""#))],
    );
}

#[test]
fn no_value_gets_past_a_bound_by_changing_its_type() {
    check(&json!({"minimum": 1}), &[("0", None)]);
    check(&json!({"not": {"const": 0}}), &[("0", None)]);
    check(&json!({"anyOf": [{"enum": ["all"]}, {"minimum": 1}]}), &[("0", None)]);
    check(&json!({"maxLength": 2}), &[(r#""123""#, None), (r#""true""#, None), (r#""[1]""#, None)]);
}

#[test]
fn values_are_converted_at_any_depth() {
    let integer = json!({"type": "integer"});
    check(
        &json!({"$ref": "#/$defs/Tree"}),
        &[(r#"{"kids":[{"n":"1"},{"n":null}]}"#, Some(r#"{"kids":[{"n":1},{}]}"#))],
    );
    check(&json!({"additionalProperties": integer}), &[(r#"{"x":"1"}"#, Some(r#"{"x":1}"#)), (r#"{"x":null}"#, None)]);
    check(&json!({"patternProperties": {"^n": integer}}), &[(r#"{"n":"1","s":"1"}"#, Some(r#"{"n":1,"s":"1"}"#))]);
    check(&json!({"prefixItems": [{"type": "string"}], "items": integer}), &[(r#"[1,"2"]"#, Some(r#"["1",2]"#))]);
    check(&json!({"items": integer}), &[("[null]", None), (r#"[""]"#, None)]);
    check(&json!({"allOf": [{"minimum": 3}, integer]}), &[(r#""3""#, Some("3")), (r#""2""#, None)]);
    let nullable = json!({"anyOf": [{"type": "null"}, {"type": "array", "items": integer}]});
    check(&nullable, &[(r#"" [\"1\"] ""#, Some("[1]")), ("null", Some("null"))]);
    let by_version = json!({
        "properties": {"v": integer},
        "if": {"properties": {"v": {"const": 1}}},
        "then": {"properties": {"x": {"type": "string"}}},
        "else": {"properties": {"x": integer}},
    });
    check(
        &by_version,
        &[(r#"{"v":"1","x":5}"#, Some(r#"{"v":1,"x":"5"}"#)), (r#"{"v":2,"x":"5"}"#, Some(r#"{"v":2,"x":5}"#))],
    );
}

#[test]
fn a_union_is_converted_only_if_there_is_one_way_to_fit_it() {
    let (integer, text) = (json!({"type": "integer", "maximum": 9}), json!({"type": "string"}));
    check(&json!({"anyOf": [integer, {"enum": ["all"]}]}), &[(r#""7""#, Some("7"))]);
    check(&json!({"anyOf": [integer, text]}), &[(r#""7""#, Some(r#""7""#)), ("10", None)]);
    let both = |kind: &str, field: &Value| json!({"properties": {"kind": {"const": kind}, "x": field, "y": field}});
    check(
        &json!({"oneOf": [both("n", &integer), both("s", &text)]}),
        &[
            (r#"{"kind":"n","x":"1","y":2}"#, Some(r#"{"kind":"n","x":1,"y":2}"#)),
            (r#"{"kind":"s","x":"1","y":2}"#, Some(r#"{"kind":"s","x":"1","y":"2"}"#)),
            (r#"{"x":"1","y":2}"#, None),
        ],
    );
    let either = json!({"properties": {"x": text, "y": text}, "oneOf": [{"required": ["x"]}, {"required": ["y"]}]});
    check(&json!({"anyOf": [either, {"type": "null"}]}), &[(r#"{"x":"1","y":null}"#, Some(r#"{"x":"1"}"#))]);
}

#[test]
fn a_required_field_gets_a_default_that_fits_and_is_the_only_one() {
    let with_default = |default: Value| json!({"properties": {"x": {"type": "integer", "default": default}}});
    let required = json!({"required": ["x"]});
    check(
        &json!({"allOf": [with_default(json!(1)), required]}),
        &[("{}", Some(r#"{"x":1}"#)), (r#"{"x":null}"#, None)],
    );
    check(&with_default(json!(1)), &[("{}", Some("{}"))]);
    check(&json!({"allOf": [with_default(json!("one")), required]}), &[("{}", None)]);
    let variants = [1, 2].map(|default| json!({"allOf": [with_default(json!(default)), required]}));
    check(&json!({"anyOf": variants}), &[("{}", None)]);
}

#[test]
fn the_error_is_about_what_is_left_to_correct() {
    let order = json!({"allOf": [
        {"properties": {"count": {"type": "integer", "maximum": 9}, "id": {"readOnly": true}}},
        {"properties": {"sku": {}, "gift": {"type": "boolean"}}, "required": ["sku"]},
    ]});
    let error = read(&taking(&order), r#"{"a":{"count":"10","gift":"true"}}"#).unwrap_err();
    let wanted = "- `a.count`: 10 is greater than the maximum of 9\n- `a.sku` is required\nThe fields of `a` are: sku, gift, count.";
    assert_eq!(error, wanted);

    let properties: Value = (0..1000).map(|number| (format!("f{number}"), json!({}))).collect();
    let wide = taking(&json!({"properties": properties, "additionalProperties": false}));
    let error = read(&wide, r#"{"a":{"x":1,"y":1}}"#).unwrap_err();
    assert_eq!(error.matches("f99, and 900 more.").count(), 1, "{error}");
}

#[test]
fn large_and_recursive_arguments_are_converted_within_the_budget() {
    let list = taking(&json!({"items": {"type": "integer"}}));
    let text = json!({"a": vec!["7"; 50_000]}).to_string();
    assert_eq!(budget::within(100 * text.len(), || read(&list, &text)), Ok(Ok(text.replace("\"7\"", "7"))));

    // The tag comes last, so each variant is tried to the bottom before it fails.
    let variant = |tag| json!({"properties": {"a": {"$ref": "#"}, "n": {"type": "integer"}, "tag": {"const": tag}}});
    let union = Schema::verbatim(&json!({"anyOf": [variant("x"), variant("y"), variant("z")]}));
    let text = format!(r#"{}{{"n":"7"}}{}"#, r#"{"a":"#.repeat(40), r#","tag":"z"}"#.repeat(40));
    assert_eq!(budget::within(10_000_000, || read(&union, &text)), Ok(Ok(text.replace("\"7\"", "7"))));
}

#[test]
fn defaults_cannot_multiply_the_size_of_arguments() {
    let item = json!({"properties": {"x": {"default": "x".repeat(1000)}}, "required": ["x"]});
    let error = read(&taking(&json!({"items": item})), &json!({"a": vec![json!({}); 1000]}).to_string()).unwrap_err();
    assert!(error.starts_with("- `a[0].x` is required"), "{error}");
}

#[test]
fn an_undeclared_field_is_noted_unless_its_object_is_free_form() {
    let note = |schema: &Value, value: Value| {
        taking(schema).validator().unwrap().note_on_undeclared(parse(&json!({"a": value}).to_string()).root())
    };
    let issue = json!({"properties": {"title": {}, "state": {}}});
    let noted = note(&json!({"items": issue}), json!([{"title": 1}, {"status": 1}, {"status": 2}])).unwrap();
    let wanted = "`a[1].status` was sent, but is not a declared field and may have been ignored. Did you mean `state`?";
    assert_eq!(noted, wanted);
    let noted = note(&json!({"additionalProperties": issue}), json!({"k": {"zzz": 1}})).unwrap();
    assert!(noted.ends_with("The fields of `a.k` are: title, state."), "{noted}");
    assert!(note(&json!({"$ref": "#/$defs/Tree"}), json!({"kids": [{"kids": [{"kid": 1}]}]})).is_some());
    for quiet in [
        json!({}),
        json!({"type": "object"}),
        json!({"allOf": [issue], "additionalProperties": true}),
        json!({"allOf": [issue], "patternProperties": {"^s": {}}}),
        json!({"allOf": [issue], "required": ["status"]}),
        json!({"anyOf": [issue, {"type": "object"}]}),
        json!({"oneOf": [issue, {"properties": {"status": {}}}]}),
    ] {
        assert_eq!(note(&quiet, json!({"status": 1})), None, "{quiet}");
    }
}

const KEYS: [&str; 2] = ["a", "b"];

fn random_schema(random: &mut Rng, depth: u8) -> Value {
    const TYPES: [&str; 5] = ["integer", "number", "string", "boolean", "null"];
    let choice = random.u8(if depth == 0 { 0..4 } else { 0..14 });
    let (one, other, flag) = (TYPES[random.usize(..5)], TYPES[random.usize(..5)], random.bool());
    let mut below = || random_schema(random, depth - 1);
    match choice {
        0 => json!({"type": one}),
        1 => json!({"anyOf": [{"type": one}, {"type": other}], "maximum": 5, "minLength": 1}),
        2 => json!({"enum": [7, "true", "x"]}),
        3 => json!({"type": one, "default": 7}),
        4 => json!({"type": "array", "items": below(), "uniqueItems": flag}),
        5 => json!({"additionalProperties": below()}),
        6 => json!({"anyOf": [below(), below()]}),
        7 => json!({"oneOf": [below(), below()]}),
        8 => json!({"allOf": [below(), below()]}),
        9 => json!({"if": below(), "then": below(), "else": below()}),
        10 => json!({"properties": {"a": {"$ref": "#"}}, "not": below()}),
        _ => json!({"properties": {"a": below(), "b": below()}, "required": KEYS[..usize::from(flag)]}),
    }
}

fn random_value(random: &mut Rng, depth: u8) -> Value {
    let scalars = json!([7, 2.5, true, null, "", "7", "2.5", "true", "x"]);
    match random.u8(if depth == 0 { 0..1 } else { 0..7 }) {
        0..3 => scalars[random.usize(..9)].clone(),
        3 => (0..random.usize(..3)).map(|_| random_value(random, depth - 1)).collect(),
        4 => random_value(random, depth - 1).to_string().into(),
        _ => KEYS[random.usize(..2)..].iter().map(|key| (*key, random_value(random, depth - 1))).collect(),
    }
}

#[test]
fn valid_arguments_never_change_and_what_is_sent_is_always_valid() {
    let mut random = Rng::with_seed(3);
    let mut converted = 0;
    for _ in 0..300 {
        // Whatever `b` holds is valid, so it must stay even where `a` is converted.
        let root = json!({"properties": {"a": random_schema(&mut random, 2), "b": {}}});
        let (schema, reference) = (Schema::verbatim(&root), jsonschema::validator_for(&root).unwrap());
        for _ in 0..20 {
            let given = json!({"a": random_value(&mut random, 2), "b": random_value(&mut random, 1)});
            let text = format!("{given:#}");
            let outcome = read(&schema, &text);
            if reference.is_valid(&given) {
                assert_eq!(outcome, Ok(text), "{root}");
            } else if let Ok(sent) = outcome {
                let value = parse(&sent).root().to_value();
                assert!(reference.is_valid(&value), "{given} became {sent} as {root}");
                assert_eq!(value["b"], given["b"], "{root}");
                converted += 1;
            }
        }
    }
    assert!(converted > 300, "only {converted} were converted");
}

#[test]
fn an_empty_array_is_an_empty_object_where_no_array_is_taken() {
    let object = json!({"type": "object"});
    check(&object, &[("[]", Some("{}")), ("[ ]", Some("{}")), (r#""[]""#, None), ("[1]", None), ("[[]]", None)]);
    check(&json!({"anyOf": [{"type": "null"}, object]}), &[("[]", Some("{}"))]);
    check(&json!({"items": object}), &[("[[],{}]", Some("[{},{}]")), ("[]", Some("[]"))]);
    check(&json!({"anyOf": [object, {"type": "array", "minItems": 1}]}), &[("[]", None)]);
    check(&json!({"type": "string"}), &[("[]", None)]);
    check(&json!({"type": "object", "required": ["n"]}), &[("[]", None)]);
    let with_default = json!({"type": "object", "required": ["n"], "properties": {"n": {"default": 1}}});
    check(&with_default, &[("[]", Some(r#"{"n":1}"#))]);
}
