//! Specs of random shape take memory and work in proportion to their size, and large ones stop at the limits.

use bytes::Bytes;
use fastrand::Rng;
use serde_json::{Value, json};
use toolgate_core::budget;
use toolgate_core::settings::{ConfigError, Size};
use toolgate_core::tool::OutputForm;
use url::Url;

use super::load::Spec;
use super::options::{OutputSchemas, SpecOptions};
use crate::document::Fetch;

const BYTES_PER_BYTE: usize = 300;
const STEPS_PER_BYTE: usize = 1000;
/// Any spec may take this much, in bytes and in steps.
const BASE: usize = 2 << 20;
const SCHEMAS: usize = 12;

/// The spec, and what stands at every other URL.
struct Files {
    spec: Bytes,
    other: Bytes,
}

impl Fetch for Files {
    fn fetch(&mut self, url: &Url, _: Size) -> Result<Bytes, ConfigError> {
        Ok(if url.path() == "/spec" { self.spec.clone() } else { self.other.clone() })
    }
}

fn options(limit: Size, overlays: &[&str]) -> SpecOptions {
    let url = Url::parse("http://specs.test/spec").unwrap();
    let overlays = overlays.iter().map(|name| url.join(name).unwrap()).collect();
    SpecOptions {
        url,
        overlays,
        folder: None,
        outputs: OutputSchemas::All,
        keeps_text: false,
        has_digests: true,
        limit,
    }
}

/// Mostly few, and now and then many.
fn width(random: &mut Rng) -> usize {
    if random.u8(..12) == 0 { random.usize(..40) } else { random.usize(1..4) }
}

fn name(random: &mut Rng, index: usize) -> String {
    format!("{}{index}", "n".repeat(if random.u8(..40) == 0 { 900 } else { 1 }))
}

fn random_schema(random: &mut Rng, depth: usize) -> Value {
    let mut schema = match random.usize(..if depth == 0 { 5 } else { 9 }) {
        0 => json!({"$ref": format!("#/components/schemas/{}", random.usize(..SCHEMAS))}),
        1 => json!({"$ref": format!("other-{}", random.u8(..4))}),
        2 => {
            let class = random.choice([r"\p{L}", "[a-z]", ".", "(a|bc)", r"(?=.*\d)a"]).unwrap();
            json!({"type": "string", "pattern": format!("^{class}{{1,{}}}$", random.usize(1..100))})
        }
        3 => json!({"default": vec![(0..random.u8(..30)).fold(json!(0), |inner, _| json!([inner])); width(random)]}),
        4 => json!({"enum": Vec::from_iter(0..10 * width(random)), "readOnly": random.bool()}),
        5 => json!({"items": random_schema(random, depth - 1)}),
        6 => {
            let variants: Value = (0..width(random)).map(|_| random_schema(random, depth - 1)).collect();
            json!({random.choice(["allOf", "anyOf", "oneOf"]).unwrap(): variants})
        }
        _ => {
            let named = (0..width(random)).map(|index| (name(random, index), random_schema(random, depth - 1)));
            json!({"properties": Value::from_iter(named), "required": ["n0"]})
        }
    };
    match random.u8(..20) {
        0 => schema["$anchor"] = name(random, 0).into(),
        1 => schema["nullable"] = true.into(),
        2 => schema["unevaluatedProperties"] = false.into(),
        3 => schema["discriminator"] = json!({"propertyName": name(random, 0)}),
        _ => {}
    }
    schema
}

fn operation(media_type: &str, schema: Value) -> Value {
    let content = json!({"content": {media_type: {"schema": schema}}});
    json!({"post": {"requestBody": content, "responses": {"200": content}}})
}

fn random_files(random: &mut Rng) -> Files {
    let schemas: Value = (0..SCHEMAS).map(|index| (index.to_string(), random_schema(random, 2))).collect();
    let mut paths = json!({});
    for index in 0..width(random) {
        let media_type = random.choice(["application/json", "multipart/form-data"]).unwrap();
        let is_shared = index > 0 && random.bool();
        paths[format!("/{index}")] =
            if is_shared { json!({"$ref": "#/paths/~10"}) } else { operation(media_type, random_schema(random, 2)) };
    }
    let spec = if random.bool() {
        json!({"openapi": "3.1.1", "paths": paths, "components": {"schemas": schemas}}).to_string()
    } else {
        format!("openapi: 3.0.3\nx: &all {schemas}\ncomponents: {{schemas: *all}}\npaths: {paths}")
    };
    Files { spec: spec.into(), other: json!({"type": "object", "default": vec![[0]; 20]}).to_string().into() }
}

#[test]
fn memory_and_work_follow_the_size_of_a_spec() {
    let mut tools = 0;
    for seed in 0..60 {
        let mut files = random_files(&mut Rng::with_seed(seed));
        let size = files.spec.len();
        let memory = allocation_counter::measure(|| {
            let load = || Spec::load(&options(Size::mebibytes(128), &[]), &mut files);
            let spec = budget::within(BASE + STEPS_PER_BYTE * size, load);
            for tool in spec.unwrap_or_else(|_| panic!("seed {seed}: too much work")).unwrap().tools.tools() {
                tools += usize::from(tool.input.validator().is_ok() && !tool.listed(OutputForm::Any)[0].is_empty());
            }
        });
        let peak = memory.bytes_max as usize;
        assert!(peak <= BASE + BYTES_PER_BYTE * size, "seed {seed}: {peak} bytes for {size}");
    }
    assert!(tools > 100, "{tools}");
}

fn spec_taking(schema: &str) -> String {
    let paths = json!({"/things": operation("application/json", json!("@"))});
    json!({"openapi": "3.1.1", "paths": paths}).to_string().replacen("\"@\"", schema, 1)
}

fn list(count: usize, item: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(item)).join(",")
}

#[test]
fn each_way_to_grow_stops_at_a_limit_that_is_named() {
    let nested = |count| format!(r#"{{"default":[{}]}}"#, list(count, |_| "[[[[[[[[[0]]]]]]]]]".to_owned()));
    let all_of =
        |count, item: &dyn Fn(usize) -> String| spec_taking(&format!(r#"{{"allOf":[{}]}}"#, list(count, item)));
    let files = |count| all_of(count, &|n| format!(r#"{{"$ref":"file-{n}"}}"#));
    let wide = format!(r#"{{"properties":{{{}}}}}"#, list(2000, |n| format!(r#""{n}":{{}}"#)));
    let long_key = format!(r#"{{"properties":{{"{}":{wide}}}}}"#, "k".repeat(100_000));
    let routes = format!(
        r#"{{"openapi":"3.1.1","paths":{{{}}}}}"#,
        list(300, |n| { format!(r#""/{n}{}":{{"get":{{}}}}"#, "/a".repeat(1000)) })
    );
    let none = String::new;
    for (spec, other, wanted) in [
        (spec_taking(&nested(20_000)), none(), "it is made from over 67584 nodes"),
        (spec_taking(&long_key), none(), "it is made from over 67584 nodes"),
        (files(100), nested(1000), "the spec takes over 270336 nodes"),
        (files(10), nested(1000), "its schema compiles to over 67584 nodes"),
        (spec_taking(r#"{"$ref":"file#/5"}"#), format!("[{}]", list(600_000, |_| "0".into())), "the spec takes over"),
        (routes, none(), "the spec takes over"),
        (all_of(100, &|n| format!(r#"{{"pattern":"(?=a)(ab){{15000}}{n}"}}"#)), none(), "the spec takes over"),
        (
            all_of(9, &|n| format!(r#"{{"patternProperties":{{"\\p{{L}}{{99}}{n}":{{}}}}}}"#)),
            none(),
            "compiles to over",
        ),
        (spec_taking(r#"{"pattern":"((ab){999}){999}"}"#), none(), "compiles to over 1 MiB"),
    ] {
        let mut files = Files { spec: spec.into(), other: other.into() };
        let mut message = String::new();
        let memory = allocation_counter::measure(|| {
            message = match Spec::load(&options(Size::mebibytes(4), &[]), &mut files) {
                Ok(spec) => spec.diagnostics.skipped.concat(),
                Err(error) => error.message,
            };
        });
        assert!(message.contains(wanted), "{wanted}: {message}");
        assert!(memory.bytes_max < 128 << 20, "{wanted}: {}", memory.bytes_max);
    }
}

#[test]
fn an_overlay_cannot_multiply_its_work_or_the_spec() {
    let deep = (0..60).fold(json!(vec![0; 2000]), |inner, _| json!([inner]));
    let spec = Bytes::from(json!({"openapi": "3.1.1", "deep": deep}).to_string());
    let remove = |target: String| json!({"target": target, "remove": true});
    for (action, wanted) in [
        (remove("$..*..*..*..*..*".into()), "too much work"),
        (remove(format!("$.deep{}", "[*,*,*,*]".repeat(30))), "too much work"),
        (remove("$..[?$..[?$..a]]".into()), "too much work"),
        (remove(format!("${}{}", "[?@".repeat(5000), "]".repeat(5000))), "over 8 levels deep"),
        (json!({"target": "$..[?@ == 0]", "update": vec![[0]; 100]}), "too large"),
    ] {
        let overlay = json!({"overlay": "1.0.0", "actions": [action]}).to_string();
        let mut files = Files { spec: spec.clone(), other: overlay.into() };
        let error = Spec::load(&options(Size::mebibytes(4), &["overlay"]), &mut files).err().expect(wanted);
        assert!(error.message.contains(wanted), "{wanted}: {}", error.message);
    }
}
