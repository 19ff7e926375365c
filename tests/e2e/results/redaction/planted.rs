//! Values are planted in random places and encodings of all that a source sends, and none reaches the client.

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use serde_json::{Value, json};
use toolgate_tests::{Answer, LEGACY, MODERN, Reply};

use super::support::{ALL_PATTERNS, Api, mcp_under};
use crate::federation::mock::{Era, notification, params, response, stream};

const ROUNDS: u64 = 150;
/// Each value, with a part of it that no client may see.
const VALUES: [(&str, &str); 8] = [
    ("lovelace@example.com", "lovelace"),
    ("4012888888881881", "88888888"),
    ("5105 1051 0510 5100", "1051 0510"),
    ("GB82 WEST 1234 5698 7654 32", "WEST"),
    ("219-09-9999", "09-9999"),
    ("xoxb-1234-QuiteMadeUp", "QuiteMadeUp"),
    ("eyJhbGciOiJub25lIn0.eyJzdWIiOiJ4In0.", "zdWIiOiJ4"),
    ("EMP-204817", "204817"),
];
/// No pattern finds it. It is only ever the value of the field `pin`.
const PIN: &str = "Marylebone";
/// Stands beside planted values, and must get through.
const BYSTANDER: &str = "bystander";

#[derive(Clone, Copy, PartialEq)]
enum Rules {
    Patterns,
    PatternsAndFields,
}

impl Rules {
    fn config(self) -> Value {
        let fields: &[&str] = if self == Self::Patterns { &[] } else { &["pin"] };
        json!([{"patterns": ALL_PATTERNS, "fields": fields}, {"regex": "EMP-[0-9]{6}"}])
    }
}

struct Planter {
    random: Rng,
    rules: Rules,
}

impl Planter {
    fn prose(&mut self) -> String {
        let (value, _) = VALUES[self.random.usize(..VALUES.len())];
        let mut text = value.to_owned();
        for _ in 0..self.random.usize(..3) {
            let encode = |byte: u8| match byte {
                b'%' => "%25".to_owned(),
                _ if self.random.bool() => format!("%{byte:02x}"),
                _ => char::from(byte).to_string(),
            };
            text = text.bytes().map(encode).collect();
        }
        let padding = "x ".repeat(self.random.usize(..70));
        let before = self.random.choice(["", "see ", "é\n", "\"", "\\ ", "100% ", "/a?b=", "("]).unwrap();
        format!("{padding}{before}{text}{}", self.random.choice(["", " now", "\"", "&c=d", ")", "\t"]).unwrap())
    }

    fn string(&mut self, text: &str) -> String {
        let rate = self.random.choice([0, 0, 30, 255]).unwrap();
        let escape = |character: char| {
            if matches!(character, '"' | '\\' | '\n' | '\t') || self.random.u8(..) < rate {
                format!("\\u{:04x}", character as u32)
            } else {
                character.to_string()
            }
        };
        format!("\"{}\"", text.chars().map(escape).collect::<String>())
    }

    /// An object, as text, so that its escapes stay.
    fn json(&mut self, depth: usize) -> String {
        let mut members = vec![format!(r#""kept": "{BYSTANDER}""#)];
        for position in 0..self.random.usize(1..4) {
            let (prose, mut key) = (self.prose(), format!("k{position}"));
            let value = match self.random.usize(..if depth == 0 { 4 } else { 7 }) {
                0 => VALUES[1].0.to_owned(),
                1 => {
                    key = prose;
                    "null".to_owned()
                }
                2 if self.rules == Rules::PatternsAndFields => {
                    self.random.choice(["pin", "PIN", "Pin"]).unwrap().clone_into(&mut key);
                    let pin = self.string(PIN);
                    if self.random.bool() { pin } else { format!(r#"[{{"]": {pin}}}]"#) }
                }
                2 | 3 => self.string(&prose),
                4 => self.json(depth - 1),
                5 => format!("[1, {}]", self.json(depth - 1)),
                _ => {
                    let inner = self.json(0);
                    self.string(&inner)
                }
            };
            members.push(format!("{}{}{value}", self.string(&key), self.random.choice([":", " : "]).unwrap()));
        }
        self.random.shuffle(&mut members);
        format!("{{{}}}", members.join(","))
    }

    fn value(&mut self) -> Value {
        serde_json::from_str(&self.json(2)).unwrap()
    }

    fn text(&mut self) -> String {
        if self.random.bool() { self.json(2) } else { self.prose() }
    }

    fn block(&mut self) -> Value {
        match self.random.usize(..5) {
            0 => json!({"type": "text", "text": self.text(), "_meta": self.value()}),
            1 => json!({"type": "resource", "resource": {"uri": self.prose(), "text": self.text()}}),
            2 => json!({"type": "resource", "resource": {"uri": "a:b", "blob": BASE64_STANDARD.encode(self.text())}}),
            3 => json!({"type": "resource_link", "uri": self.prose(), "name": self.prose(), "novel": self.value()}),
            _ => json!({"type": "image", "mimeType": "image/png", "data": BASE64_STANDARD.encode(self.text())}),
        }
    }
}

/// All that can be read out of `value`, through any of the encodings.
fn readable(value: &Value, texts: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| readable(item, texts)),
        Value::Object(members) => {
            for (key, member) in members {
                readable(&key.as_str().into(), texts);
                readable(member, texts);
            }
        }
        Value::String(text) => {
            texts.push(text.clone());
            if let Some(inner) = text.find('{').and_then(|start| serde_json::from_str(&text[start..]).ok()) {
                readable(&inner, texts);
            }
            let from_base64 = BASE64_STANDARD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            let as_query = text.replace(['&', '='], " ");
            let from_url = form_urlencoded::parse(as_query.as_bytes()).next().map(|(name, _)| name.into_owned());
            for decoded in from_base64.into_iter().chain(from_url).filter(|decoded| decoded.len() < text.len()) {
                readable(&decoded.into(), texts);
            }
        }
        other => texts.push(other.to_string()),
    }
}

/// The parts of planted values that can be read out of `reply`, and whether what stood beside them can.
fn found_in(reply: &Reply) -> (Vec<&'static str>, bool) {
    let mut texts = Vec::new();
    for line in reply.body.lines().map(|line| line.trim_start_matches("data:")) {
        readable(&serde_json::from_str(line).unwrap_or_else(|_| line.into()), &mut texts);
    }
    let is_found = |part: &str| texts.iter().any(|text| text.contains(part));
    let parts = VALUES.iter().map(|(_, part)| *part).chain([PIN]);
    (parts.filter(|part| is_found(part)).collect(), is_found(BYSTANDER))
}

fn api_answer(planter: &mut Planter) -> Answer {
    let answer = match planter.random.usize(..3) {
        0 => Answer::bytes("text/plain", planter.text()),
        _ => Answer::bytes("application/json", planter.json(3)),
    };
    let location = planter.prose().replace(['\n', '\t', 'é'], " ");
    answer.status(planter.random.choice([200, 201, 404, 500]).unwrap()).header("location", location.trim())
}

#[tokio::test]
async fn nothing_that_is_planted_in_an_apis_reply_gets_through() {
    for rules in [Rules::Patterns, Rules::PatternsAndFields] {
        let (api, unguarded) = (Api::under(rules.config()).await, Api::under(json!([])).await);
        let (mut bystanders, mut leaks_without_rules) = (0, 0);
        for seed in 0..ROUNDS {
            let answer = api_answer(&mut Planter { random: Rng::with_seed(seed), rules });
            let reply = api.relay(answer.clone()).await;
            let (leaks, has_bystander) = found_in(&reply);
            assert!(leaks.is_empty(), "seed {seed}: {leaks:?} in {}", reply.body);
            bystanders += u64::from(has_bystander);
            leaks_without_rules += u64::from(!found_in(&unguarded.relay(answer).await).0.is_empty());
        }
        assert!(bystanders > ROUNDS / 2 && leaks_without_rules > ROUNDS * 9 / 10, "{bystanders} {leaks_without_rules}");
    }
}

#[tokio::test]
async fn nothing_that_is_planted_in_an_mcp_servers_results_errors_and_notices_gets_through() {
    for rules in [Rules::Patterns, Rules::PatternsAndFields] {
        let (_world, gateway, upstream) = mcp_under(Era::Modern, rules.config()).await;
        upstream.on("tools/call", move |seen| {
            let seed = params(seen)["arguments"]["text"].as_str().unwrap().parse().unwrap();
            let mut planter = Planter { random: Rng::with_seed(seed), rules };
            let token = &params(seen)["_meta"]["progressToken"];
            let progress = json!({"progressToken": token, "progress": 1, "message": planter.text()});
            let log = json!({"level": "error", "logger": planter.prose(), "data": planter.value()});
            let content = [planter.block(), planter.block()];
            let end = if seed % 4 == 0 {
                let error = json!({"code": -32000, "message": planter.text(), "data": planter.value()});
                json!({"jsonrpc": "2.0", "id": seen.json()["id"], "error": error})
            } else {
                let (structured, meta) = (planter.value(), planter.value());
                let is_error = seed % 4 == 1;
                response(
                    seen,
                    json!({"content": content, "structuredContent": structured, "_meta": meta, "isError": is_error}),
                )
            };
            stream(&[notification("progress", progress), notification("message", log), end])
        });
        let meta = json!({"progressToken": "mine", "io.modelcontextprotocol/logLevel": "info"});
        for seed in 0..ROUNDS {
            let call = gateway.call("a", "echo", json!({"text": seed.to_string()})).param("_meta", meta.clone());
            let reply = call.revision(if seed % 3 == 0 { LEGACY } else { MODERN }).await;
            let (leaks, has_bystander) = found_in(&reply);
            assert!(leaks.is_empty() && has_bystander, "seed {seed}: {leaks:?} in {}", reply.body);
        }
    }
}
