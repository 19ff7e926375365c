//! Seeded property tests: whatever the values, a request goes where its operation does and says what was given.

use std::cell::Cell;
use std::collections::BTreeSet;

use bytes::Bytes;
use percent_encoding::percent_decode_str;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::{Value, json};
use toolgate_core::settings::{ConfigError, Size};
use toolgate_core::{Arguments, Call};
use toolgate_upstream::Outgoing;
use url::Url;

use super::error::ArgumentError;
use crate::document::Fetch;
use crate::spec::{OutputSchemas, Spec, SpecOptions};

/// How the parameter under test is declared.
#[derive(Clone, Copy, Debug)]
struct Declaration {
    location: &'static str,
    style: &'static str,
    explode: bool,
    allow_reserved: bool,
}

impl Fetch for Value {
    fn fetch(&mut self, _: &Url, _: Size) -> Result<Bytes, ConfigError> {
        Ok(self.to_string().into())
    }
}

/// One operation with the parameter `p` under test, beside a parameter `other` and a more specific neighbour.
fn spec(Declaration { location, style, explode, allow_reserved }: Declaration) -> Spec {
    let tested = json!({"name": "p", "in": location, "style": style, "explode": explode, "allowReserved": allow_reserved, "schema": {}});
    let path = if location == "path" { "/a/{p}/z" } else { "/a/m/z" };
    let operation = json!({"get": {"parameters": [tested, {"name": "other", "in": "query", "schema": {}}]}});
    let mut document = json!({"openapi": "3.2.0", "paths": {path: operation, "/a/b/z": {"get": {}}}});
    let url = "https://specs.example/api.json".parse().unwrap();
    let options = SpecOptions {
        keeps_text: false,
        has_digests: false,
        url,
        overlays: Vec::new(),
        folder: None,
        outputs: OutputSchemas::Only(Vec::new()),
        limit: Size::mebibytes(1),
    };
    Spec::load(&options, &mut document).unwrap()
}

fn build(spec: &Spec, value: &Value) -> Result<Outgoing, ArgumentError> {
    let arguments = Arguments::parse(&json!({"p": value, "other": "o"}).to_string().into(), 8).unwrap();
    let call = Call::plain(&spec.tools.tools()[0], &arguments);
    super::build(&spec.operations[0], &spec.routes, "https://api.example/base", call)
}

fn text() -> impl Strategy<Value = String> {
    let pieces = [
        "a", "b", "B", "7", "é", "海", ".", "..", "/", "\\", "?", "#", "&", "=", ";", ",", " ", "|", "+", "%", "%2e",
        "%2F", "[", "]", "\r\n", "\0", "\"", "other", "@", ":",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 1..4).prop_map(|pieces| pieces.concat())
}

fn values() -> impl Strategy<Value = Value> {
    prop_oneof![
        text().prop_map(Value::from),
        prop::collection::vec(text(), 1..4).prop_map(Value::from),
        prop::collection::btree_map(text(), text(), 1..3).prop_map(|members| json!(members)),
    ]
}

/// The texts in a value, in the order in which every style writes them.
fn texts_of(value: &Value) -> Vec<String> {
    let members = toolgate_core::json::members(value).flat_map(|(key, value)| [key.as_str(), value.as_str().unwrap()]);
    toolgate_core::json::strings(value).chain(members).map(str::to_owned).collect()
}

/// Reads the texts back as a server would that knows the style and the value's shape.
fn decode(request: &Outgoing, url: &Url, declaration: Declaration, shape: &Value) -> Vec<String> {
    let Declaration { location, style, explode, .. } = declaration;
    let header = |name| String::from_utf8(request.headers[name].as_bytes().to_vec()).unwrap();
    let written = match location {
        "path" => url.path_segments().unwrap().nth(2).unwrap().to_owned(),
        "query" => url.query().unwrap().strip_suffix("&other=o").unwrap().to_owned(),
        "header" => header("p"),
        _ => header("cookie"),
    };
    let opening = match style {
        "label" => ".",
        "matrix" => ";",
        _ => "",
    };
    let between_pairs = match style {
        "label" | "matrix" => opening,
        "simple" => ",",
        _ if location == "cookie" => "; ",
        _ => "&",
    };
    let between_items = match style {
        "spaceDelimited" => "%20",
        "pipeDelimited" => "%7C",
        _ => ",",
    };
    let written = written.strip_prefix(opening).unwrap();
    let name = if matches!(style, "label" | "simple") { "" } else { "p=" };
    let pieces: Vec<&str> = match shape {
        Value::String(_) => vec![written.strip_prefix(name).unwrap()],
        _ if style == "deepObject" => {
            let pairs = written.split('&').map(|pair| pair.strip_prefix("p%5B").unwrap().split_once("%5D=").unwrap());
            pairs.flat_map(|(key, value)| if shape.is_object() { vec![key, value] } else { vec![value] }).collect()
        }
        _ if !explode => written.strip_prefix(name).unwrap().split(between_items).collect(),
        Value::Array(_) => written.split(between_pairs).map(|item| item.strip_prefix(name).unwrap()).collect(),
        _ => written.split(between_pairs).flat_map(|pair| <[&str; 2]>::from(pair.split_once('=').unwrap())).collect(),
    };
    let is_encoded = location != "header" && style != "cookie";
    pieces
        .into_iter()
        .map(|piece| if is_encoded { percent_decode_str(piece).decode_utf8_lossy().into() } else { piece.into() })
        .collect()
}

fn all_declarations() -> Vec<Declaration> {
    let styles_by_location = [
        ("path", &["simple", "label", "matrix"][..]),
        ("query", &["form", "spaceDelimited", "pipeDelimited", "deepObject"]),
        ("header", &["simple"]),
        ("cookie", &["form", "cookie"]),
    ];
    let mut declarations = Vec::new();
    for (location, styles) in styles_by_location {
        for style in styles {
            for allow_reserved in [false, true] {
                for explode in [false, true] {
                    declarations.push(Declaration { location, style, explode, allow_reserved });
                }
            }
        }
    }
    declarations
}

fn check_request(request: &Outgoing, declaration: Declaration, value: &Value) -> Result<(), TestCaseError> {
    let Declaration { location, explode, allow_reserved, .. } = declaration;
    let url = Url::parse(&request.url).unwrap();
    let segments: Vec<&str> = url.path_segments().unwrap().collect();
    let is_own_path =
        matches!(segments[..], ["base", "a", middle, "z"] if !middle.is_empty() && !middle.eq_ignore_ascii_case("b"));
    prop_assert!(is_own_path, "{url}");
    prop_assert_eq!(url.host_str(), Some("api.example"));
    prop_assert_eq!(url.fragment(), None);

    // Only an exploded object's own keys may be names besides the declared ones.
    let is_own = |key: &str| {
        location == "query" && (key == "p" || key.starts_with("p[") || (explode && value.get(key).is_some()))
    };
    let foreign: Vec<_> = url.query_pairs().filter(|(key, _)| key == "other" || !is_own(key)).collect();
    prop_assert_eq!(foreign, [("other".into(), "o".into())]);
    let headers: BTreeSet<&str> = request.headers.keys().map(|name| name.as_str()).collect();
    let expected_headers = match location {
        "header" => BTreeSet::from(["accept", "p"]),
        "cookie" => BTreeSet::from(["accept", "cookie"]),
        _ => BTreeSet::from(["accept"]),
    };
    prop_assert_eq!(headers, expected_headers);

    // With `allowReserved`, an escape in the value is passed on as an escape.
    if !(allow_reserved && value.to_string().contains('%')) {
        prop_assert_eq!(decode(request, &url, declaration, value), texts_of(value), "{:?}", request);
    }
    Ok(())
}

#[test]
fn no_value_changes_the_endpoint_or_adds_anything_and_each_style_decodes_back() {
    for declaration in all_declarations() {
        let spec = spec(declaration);
        let sent = Cell::new(0);
        let config = Config { cases: 300, failure_persistence: None, ..Config::default() };
        let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
        let outcome = runner.run(&values(), |value| match build(&spec, &value) {
            Ok(request) => {
                sent.set(sent.get() + 1);
                check_request(&request, declaration, &value)
            }
            Err(error) => {
                assert!(error.to_string().contains("`p`"), "{error}");
                Ok(())
            }
        });
        if let Err(failure) = outcome {
            panic!("{declaration:?}: {failure}");
        }
        assert!(sent.get() > 100, "{declaration:?} refuses too much: {} of 300 were sent", sent.get());
    }
}
