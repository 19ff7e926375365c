//! Arguments of random shape take memory and work in proportion to their size, and are judged as their tree would be.
//!
//! This is a binary of its own, because `allocation_counter` replaces the allocator.

#![cfg(test)]

use bytes::Bytes;
use fastrand::Rng;
use serde_json::{Value, json};
use toolgate_core::json::Document;
use toolgate_core::schema::{Conversions, Schema, describe_invalid_arguments, read_as_meant};
use toolgate_core::{Arguments, budget};

const DEPTH: usize = 128;
const SIZE: usize = 96 << 10;
/// The text itself is the eighth.
const MAX_BYTES_PER_BYTE: usize = 7;
const MAX_STEPS_PER_BYTE: usize = 1000;
/// A recursive schema also has verdicts on arrays and objects remembered, of which the budget limits the number.
const BYTES_PER_VERDICT: usize = 256;

const SCALARS: [&str; 14] = [
    "0",
    "1",
    "1.0",
    "-7",
    "2.5e3",
    "18446744073709551615",
    "true",
    "null",
    r#""""#,
    r#""a""#,
    r#""\u0061""#,
    r#""[1]""#,
    r#""\\\"é,]""#,
    r#""a text of more than sixteen bytes\n""#,
];
const KEYS: [&str; 4] = ["a", r"\u0062", "", "body"];

fn random_value(random: &mut Rng, depth: usize) -> String {
    let space = ["", "", " ", "\n"][random.usize(..4)];
    match random.usize(..if depth == 0 { 1 } else { 3 }) {
        0 => SCALARS[random.usize(..SCALARS.len())].to_owned(),
        1 => {
            let items = Vec::from_iter((0..random.usize(..4)).map(|_| random_value(random, depth - 1)));
            format!("[{}{space}]", items.join(","))
        }
        _ => {
            let mut keys = KEYS;
            random.shuffle(&mut keys);
            let count = random.usize(..4);
            let members =
                keys[..count].iter().map(|key| format!(r#""{key}":{space}{}"#, random_value(random, depth - 1)));
            format!("{{{}{space}}}", Vec::from_iter(members).join(","))
        }
    }
}

/// One small value, repeated in one of the ways that make many nodes of few bytes.
fn large_arguments(random: &mut Rng, way: usize) -> String {
    let depth = random.usize(..3);
    let seed = random_value(random, depth);
    let nesting = random.usize(1..100);
    let piece = |number: usize| match way {
        0 => seed.clone(),
        1 => "0".to_owned(),
        2 => number.to_string(),
        3 => format!("{}{seed}{}", "[".repeat(nesting), "]".repeat(nesting)),
        4 => format!("{}{seed}{}", r#"{"":"#.repeat(nesting), "}".repeat(nesting)),
        5 => format!(r#""{number:x}":{seed}"#),
        _ => format!(r#""\n{number:x}":0"#),
    };
    let mut pieces = piece(0);
    for number in 1.. {
        if pieces.len() > SIZE {
            break;
        }
        pieces.extend([",", &piece(number)]);
    }
    match way {
        0..5 => format!(r#"{{"body":[{pieces}]}}"#),
        5 => format!("{{{pieces}}}"),
        _ => format!(r#"{{"{}":{{{pieces}}}}}"#, "k".repeat(SIZE / 2)),
    }
}

fn schemas() -> Vec<Value> {
    let itself = json!({"$ref": "#"});
    let scalar = json!({"type": ["integer", "string", "null"]});
    let list = json!({"type": "array", "items": itself});
    let map = json!({"type": "object", "additionalProperties": itself});
    vec![
        json!({"anyOf": [scalar, list, map]}),
        json!({"items": itself, "additionalProperties": itself, "type": ["array", "object"], "required": ["a"]}),
        json!({"additionalProperties": {"uniqueItems": true, "propertyNames": {"maxLength": 1}, "maxItems": 2}}),
        json!({"properties": {"a": {"minimum": 1}, "body": {"contains": {"const": 1}}}, "additionalProperties": false}),
        json!({"additionalProperties": {"enum": [1, "a", [], [0], {"a": null}, {}]}, "dependentRequired": {"a": ["b"]}}),
        json!({"properties": {"body": {"items": {"type": "string"}}}, "additionalProperties": {"type": "string"}}),
        json!({"patternProperties": {"^b": {"items": {"pattern": "^a$"}}}, "unevaluatedProperties": {"minProperties": 1}}),
    ]
}

#[test]
fn memory_and_work_follow_the_size_of_the_text() {
    let mut random = Rng::with_seed(1);
    let schemas = Vec::from_iter(schemas().iter().map(Schema::verbatim));
    for round in 0..7 * schemas.len() {
        let text = Bytes::from(large_arguments(&mut random, round % 7));
        let schema = &schemas[round / 7];
        let validator = schema.validator().unwrap();
        let go_through = |text: &Bytes| {
            let mut arguments = Arguments::parse(text, DEPTH).unwrap();
            if read_as_meant(&validator, &mut arguments, Conversions::of_function(true, DEPTH)) {
                validator.note_on_undeclared(arguments.root());
            } else {
                describe_invalid_arguments(&validator, arguments.root());
            }
            arguments.write(&mut Vec::new());
        };
        // Finding violations compiles parts of the schema, and keeps a limited number of them.
        const FIXED_BYTES: usize = 256 << 10;
        go_through(&r#"{"body":["a"],"a":0}"#.into());
        let mut work = Ok(());
        let memory = allocation_counter::measure(|| {
            work = budget::within(MAX_STEPS_PER_BYTE * text.len(), || go_through(&text));
        });
        let case = format!("round {round}, {schema:?}, {}", String::from_utf8_lossy(&text[..60]));
        assert_eq!(work, Ok(()), "{case}");
        let mut most = FIXED_BYTES + MAX_BYTES_PER_BYTE * text.len();
        if schema.root().to_string().contains("$ref") {
            most += BYTES_PER_VERDICT * text.iter().filter(|byte| matches!(byte, b'[' | b'{')).count();
        }
        assert!(memory.bytes_max as usize <= most, "{} bytes for {} in {case}", memory.bytes_max, text.len());
    }
}

#[test]
fn text_is_read_and_judged_as_its_tree_is() {
    let mut random = Rng::with_seed(2);
    let judges = Vec::from_iter(
        schemas().into_iter().map(|schema| (Schema::verbatim(&schema), jsonschema::validator_for(&schema).unwrap())),
    );
    for _ in 0..2000 {
        let text = random_value(&mut random, 3);
        let mut tree: Value = serde_json::from_str(&text).unwrap();
        let document = Document::parse(&text.clone().into(), DEPTH).unwrap();
        let root = document.root();
        assert_eq!((root.to_value(), root.text()), (tree.clone(), text.as_bytes()));
        for (schema, reference) in &judges {
            assert_eq!(schema.validator().unwrap().is_valid(root), reference.is_valid(&tree), "{text} as {schema:?}");
        }
        let mut canonical = Vec::new();
        root.push_canonical(&mut canonical);
        tree.sort_all_objects();
        assert_eq!(String::from_utf8(canonical).unwrap(), tree.to_string());
    }
}

#[test]
fn validation_spends_the_budget_for_each_schema_that_reads_a_value() {
    let arguments = Arguments::parse(&json!({"list": vec![1; 1000]}).to_string().into(), DEPTH).unwrap();
    let judge = |parts: i32| {
        let all_of = Vec::from_iter((0..parts).map(|part| json!({"items": {"minimum": -part}})));
        let schema = Schema::verbatim(&json!({"properties": {"list": {"allOf": all_of}}}));
        budget::within(20_000, || schema.violations_in(arguments.root()))
    };
    assert_eq!(judge(1), Ok(None));
    assert_eq!(judge(100), Err(budget::OverBudget));
}

#[test]
fn the_budget_limits_the_verdicts_that_are_remembered() {
    const STEPS: usize = 1_000_000;
    let deep = format!("{}{}", "[".repeat(100), "]".repeat(100));
    let document = Document::parse(&format!("[{}]", vec![deep; 1000].join(",")).into(), DEPTH).unwrap();
    let schema = Schema::verbatim(&schemas()[0]);
    let (validator, root) = (schema.validator().unwrap(), document.root());
    let memory = allocation_counter::measure(|| {
        assert_eq!(budget::within(STEPS, || validator.is_valid(root)), Err(budget::OverBudget));
    });
    assert!(memory.bytes_max as usize <= STEPS / 4, "{} bytes", memory.bytes_max);
}
