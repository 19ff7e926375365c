//! YAML 1.2 as people write it, and its conversion to JSON text.

use std::borrow::Cow;
use std::fmt;

use bytes::Bytes;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{Budget, DuplicateKeyPolicy, NonFiniteFloatPolicy, Options};

const MAX_DEPTH: usize = 128;

/// Decodes a file's bytes: UTF-8, or what its byte order mark says.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        (text, ..) => {
            let line = text.lines().position(|line| line.contains('\u{fffd}')).unwrap_or_default() + 1;
            Err(format!("line {line} is not valid UTF-8; save the file as UTF-8"))
        }
    }
}

/// Parser settings for a document that may come to `most_bytes` with its aliases expanded.
pub fn options(most_bytes: usize) -> Options {
    let events = most_bytes / 4;
    let mut budget = Budget::default();
    budget.max_events = events;
    budget.max_nodes = events;
    budget.max_aliases = events;
    budget.max_anchors = events;
    budget.max_merge_keys = events;
    budget.max_recorded_anchor_events = events / 8;
    budget.max_recorded_anchor_bytes = most_bytes;
    budget.max_total_scalar_bytes = most_bytes;
    budget.max_depth = MAX_DEPTH;
    // Hundreds of uses of one anchor are ordinary.
    budget.enforce_alias_anchor_ratio = false;

    let mut options = Options::default();
    options.budget = Some(budget);
    options.alias_limits.max_total_replayed_events = events / 4;
    options.strict_booleans = true;
    options.leading_zero_numbers_as_strings = true;
    options.allow_numeric_underscores = false;
    options.non_finite_float_policy = NonFiniteFloatPolicy::AsString;
    // A snippet could show a secret that was pasted into the file.
    options.with_snippet = false;
    options
}

/// Reads a JSON or YAML document as JSON text. Of repeated keys the last counts, which `warnings` then says.
pub fn to_json(bytes: &Bytes, most_bytes: usize, warnings: &mut Vec<String>) -> Result<Bytes, String> {
    let text = decode(bytes)?;
    if text.trim().is_empty() {
        return Err("the file is empty".into());
    }
    let json_error = match serde_json::from_str::<de::IgnoredAny>(&text) {
        Ok(_) => {
            return Ok(match text {
                Cow::Borrowed(text) => bytes.slice_ref(text.trim().as_bytes()),
                Cow::Owned(text) => text.trim().to_owned().into(),
            });
        }
        Err(error) => error,
    };
    let converted = match convert(&text, most_bytes, DuplicateKeyPolicy::Error) {
        Err(error) if matches!(error.original_error(), serde_saphyr::Error::DuplicateMappingKey { .. }) => {
            warnings.push(format!("{}; the last one is used", describe(&error)));
            convert(&text, most_bytes, DuplicateKeyPolicy::PassThrough)
        }
        other => other,
    };
    converted.map_err(|error| {
        let why = match text.trim_start() {
            start if start.starts_with("//") || start.starts_with("/*") => {
                "not valid JSON, which has no comments".into()
            }
            start if start.starts_with('<') => {
                "a web page, and not a spec; give the JSON or YAML that the page loads".into()
            }
            start if start.starts_with('{') => format!("not valid JSON: {json_error}"),
            _ => format!("not valid YAML: {}", describe(&error)),
        };
        // Text from a web page has these where a space belongs, and no editor shows them.
        match text
            .lines()
            .position(|line| line.contains(":\u{a0}") || line.trim_start_matches(' ').starts_with('\u{a0}'))
        {
            Some(index) => format!("{why}; line {} has a no-break space, so replace it by a plain one", index + 1),
            None => why,
        }
    })
}

fn describe(error: &serde_saphyr::Error) -> String {
    error.render_with_formatter(&serde_saphyr::UserMessageFormatter)
}

fn convert(text: &str, most_bytes: usize, duplicates: DuplicateKeyPolicy) -> Result<Bytes, Box<serde_saphyr::Error>> {
    let mut options = options(most_bytes);
    options.duplicate_keys = duplicates;
    if let Some(budget) = &mut options.budget {
        // An anchor is kept with the aliases inside it expanded, at over 100 bytes an event.
        budget.max_recorded_anchor_events = budget.max_recorded_anchor_events.min(250_000 + text.len() / 8);
    }
    let mut out = Vec::with_capacity(text.len());
    serde_saphyr::with_deserializer_from_str_with_options(text, options, |yaml| {
        Transcoder { out: &mut out, most_bytes }.deserialize(yaml)
    })?;
    Ok(out.into())
}

/// Writes JSON straight from parser events: a tree of a large spec would take seven times its size.
struct Transcoder<'a> {
    out: &'a mut Vec<u8>,
    most_bytes: usize,
}

impl Transcoder<'_> {
    fn nested(&mut self) -> Transcoder<'_> {
        Transcoder { out: self.out, most_bytes: self.most_bytes }
    }

    fn scalar<E: de::Error>(self, value: impl serde::Serialize) -> Result<(), E> {
        serde_json::to_writer(self.out, &value).map_err(E::custom)
    }

    fn close(self, bracket: u8) {
        self.out.pop_if(|last| *last == b',');
        self.out.push(bracket);
    }
}

impl<'de> DeserializeSeed<'de> for Transcoder<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        if self.out.len() > self.most_bytes {
            return Err(de::Error::custom("with its aliases expanded, the document is over the size limit"));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Transcoder<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value that JSON can hold")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.scalar(())
    }

    fn visit_none<E: de::Error>(self) -> Result<(), E> {
        self.scalar(())
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_i128<E: de::Error>(self, value: i128) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_u128<E: de::Error>(self, value: u128) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_bytes<E: de::Error>(self, value: &[u8]) -> Result<(), E> {
        self.scalar(String::from_utf8_lossy(value))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        self.out.push(b'[');
        while items.next_element_seed(self.nested())?.is_some() {
            self.out.push(b',');
        }
        self.close(b']');
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<(), A::Error> {
        self.out.push(b'{');
        // Asking for a string keeps the spelling of keys such as `200` and `1.10`.
        while let Some(key) = members.next_key::<Option<String>>()? {
            self.nested().scalar(key.as_deref().unwrap_or("null"))?;
            self.out.push(b':');
            members.next_value_seed(self.nested())?;
            self.out.push(b',');
        }
        self.close(b'}');
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(bytes: impl Into<Bytes>) -> Result<(Value, Vec<String>), String> {
        let mut warnings = Vec::new();
        let json = to_json(&bytes.into(), 1 << 20, &mut warnings)?;
        Ok((serde_json::from_slice(&json).unwrap(), warnings))
    }

    #[test]
    fn plain_scalars_keep_their_yaml_1_2_meaning() {
        let (value, _) = read("200: [no, on, 007, 1_000, 2031-05-01, 1.5, true, ~, .inf]\n1.10: x\nnull: y").unwrap();
        let wanted = json!(["no", "on", "007", "1_000", "2031-05-01", 1.5, true, null, ".inf"]);
        assert_eq!(value, json!({"200": wanted, "1.10": "x", "null": "y"}));
    }

    #[test]
    fn byte_order_marks_and_line_ends_change_nothing() {
        for text in ["name: café\r\n", "{\"name\": \"café\"}\r\n"] {
            let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
            for bytes in [format!("\u{feff}{text}").into_bytes(), utf16] {
                assert_eq!(read(bytes).unwrap().0, json!({"name": "café"}));
            }
        }
        assert!(read(&b"a: 1\nname: caf\xe9"[..]).unwrap_err().contains("line 2 is not valid UTF-8"));
    }

    #[test]
    fn a_repeated_key_is_reported() {
        let (value, warnings) = read("a: 1\nb: 2\na: 3").unwrap();
        assert_eq!(value, json!({"a": 3, "b": 2}));
        assert!(warnings[0].contains("line 3"), "{warnings:?}");
    }

    #[test]
    fn an_alias_bomb_is_refused() {
        let levels = (1..30).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
        assert!(read(format!("a0: &a0 x\n{}", levels.collect::<String>())).is_err());
    }
}
