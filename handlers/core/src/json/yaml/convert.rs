//! Reading a document that may be JSON or YAML, and saying what is wrong with one that is neither.

use std::borrow::Cow;

use bytes::Bytes;
use serde::de::{DeserializeSeed, IgnoredAny};
use serde_saphyr::DuplicateKeyPolicy;

use super::controls;
use super::encoding::{EncodingError, decode};
use super::parser_options::options;
use super::transcoder::Transcoder;

const MIN_RECORDED_EVENTS: usize = 250_000;

/// Why a document cannot be read as JSON or YAML.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DocumentError {
    #[error(transparent)]
    Encoding(#[from] EncodingError),
    #[error("the file is empty")]
    Empty,
    #[error("{0}")]
    Syntax(String),
}

/// Reads a JSON or YAML document as JSON text. Of repeated keys in YAML the last counts, and `warnings` says so.
pub fn to_json(bytes: &Bytes, max_bytes: usize, warnings: &mut Vec<String>) -> Result<Bytes, DocumentError> {
    let text = decode(bytes)?;
    if text.trim().is_empty() {
        return Err(DocumentError::Empty);
    }
    let Err(json_error) = serde_json::from_str::<IgnoredAny>(&text) else {
        return Ok(match text {
            Cow::Borrowed(text) => bytes.slice_ref(text.trim().as_bytes()),
            Cow::Owned(text) => text.trim().to_owned().into(),
        });
    };

    let with_stand_ins = controls::replaced(&text);
    let has_stand_ins = with_stand_ins.is_some();
    let text = with_stand_ins.map_or(text, Cow::Owned);
    let mut converted = convert(&text, max_bytes, DuplicateKeyPolicy::Error);
    if let Err(error) = &converted
        && matches!(error.original_error(), serde_saphyr::Error::DuplicateMappingKey { .. })
    {
        warnings.push(format!("{}; the last one is used", describe(error)));
        converted = convert(&text, max_bytes, DuplicateKeyPolicy::PassThrough);
    }
    let json = converted.map_err(|yaml_error| syntax_error(&text, &json_error, &yaml_error))?;
    Ok(if has_stand_ins { controls::restored(&json) } else { json })
}

fn convert(text: &str, max_bytes: usize, duplicates: DuplicateKeyPolicy) -> Result<Bytes, Box<serde_saphyr::Error>> {
    let mut options = options(max_bytes);
    options.duplicate_keys = duplicates;
    let max_recorded_events = MIN_RECORDED_EVENTS + text.len().min(max_bytes / 32) / 8;
    // A merge replays events that may add nothing to the output, and that the transcoder then never sees.
    if text.contains("<<") {
        let replayed = text.matches('*').count().saturating_mul(text.len() / 4);
        let _ = crate::budget::spend(replayed.min(options.alias_limits.max_total_replayed_events));
    }
    if let Some(budget) = &mut options.budget {
        // The parser keeps each anchor with the aliases inside it expanded, at over 100 bytes for an event.
        budget.max_recorded_anchor_events = budget.max_recorded_anchor_events.min(max_recorded_events);
        budget.max_anchors = budget.max_anchors.min(MIN_RECORDED_EVENTS);
    }
    let mut out = Vec::with_capacity(text.len());
    serde_saphyr::with_deserializer_from_str_with_options(text, options, |yaml| {
        Transcoder::new(&mut out, max_bytes).deserialize(yaml)
    })?;
    Ok(out.into())
}

/// Both parsers refused `text`. Its start shows what it was meant to be, and so which error is the useful one.
fn syntax_error(text: &str, json_error: &serde_json::Error, yaml_error: &serde_saphyr::Error) -> DocumentError {
    let start = text.trim_start();
    let mut message = if start.starts_with("//") || start.starts_with("/*") {
        "not valid JSON, which has no comments".to_owned()
    } else if start.starts_with('<') {
        "a web page, and not a spec; give the JSON or YAML that the page loads".to_owned()
    } else if start.starts_with('{') {
        format!("not valid JSON: {json_error}")
    } else {
        format!("not valid YAML: {}", describe(yaml_error))
    };
    if let Some(index) = text.lines().position(has_misplaced_no_break_space) {
        message += &format!("; line {} has a no-break space, so replace it by a plain one", index + 1);
    }
    DocumentError::Syntax(message)
}

/// Text that is copied from a web page has no-break spaces where plain ones belong, and no editor shows them.
fn has_misplaced_no_break_space(line: &str) -> bool {
    line.contains(":\u{a0}") || line.trim_start_matches(' ').starts_with('\u{a0}')
}

fn describe(error: &serde_saphyr::Error) -> String {
    error.render_with_formatter(&serde_saphyr::UserMessageFormatter)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[derive(Debug)]
    struct Converted {
        value: Value,
        warnings: Vec<String>,
    }

    fn read(bytes: impl Into<Bytes>) -> Result<Converted, DocumentError> {
        let mut warnings = Vec::new();
        let json = to_json(&bytes.into(), 1 << 20, &mut warnings)?;
        Ok(Converted { value: serde_json::from_slice(&json).unwrap(), warnings })
    }

    #[test]
    fn plain_scalars_keep_their_yaml_1_2_meaning() {
        let Converted { value, .. } =
            read("200: [no, on, 007, 1_000, 2031-05-01, 1.5, true, ~, .inf]\n1.10: x\nnull: y").unwrap();
        let wanted = json!(["no", "on", "007", "1_000", "2031-05-01", 1.5, true, null, ".inf"]);
        assert_eq!(value, json!({"200": wanted, "1.10": "x", "null": "y"}));
    }

    #[test]
    fn byte_order_marks_and_line_ends_change_nothing() {
        for text in ["name: café\r\n", "{\"name\": \"café\"}\r\n"] {
            let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
            for bytes in [format!("\u{feff}{text}").into_bytes(), utf16] {
                assert_eq!(read(bytes).unwrap().value, json!({"name": "café"}));
            }
        }
        assert!(read(&b"a: 1\nname: caf\xe9"[..]).unwrap_err().to_string().contains("line 2 is not valid UTF-8"));
    }

    #[test]
    fn a_repeated_key_is_reported() {
        let Converted { value, warnings } = read("a: 1\nb: 2\na: 3").unwrap();
        assert_eq!(value, json!({"a": 3, "b": 2}));
        assert!(warnings[0].contains("line 3"), "{warnings:?}");
    }

    #[test]
    fn reading_yaml_spends_the_budget() {
        let list = format!("- {}", "x\n- ".repeat(100));
        assert!(read(list.clone()).is_ok());
        assert!(crate::budget::within(1000, || read(list)).is_err());
    }

    #[test]
    fn an_alias_bomb_is_refused() {
        let levels = (1..30).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
        assert!(read(format!("a0: &a0 x\n{}", levels.collect::<String>())).is_err());
    }
}
