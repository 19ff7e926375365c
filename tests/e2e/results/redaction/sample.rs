//! The manual's figures for the patterns are those of the sample.

use serde_json::{Value, json};
use toolgate_core::json;

use super::support::{ALL_PATTERNS, Api};

const SAMPLE: &str = include_str!("../../../cases/redaction/sample.yaml");
const MANUAL: &str = include_str!("../../../../docs/reference/redaction.md");

/// How many of `cases` come back `is_counted`, and how many there are.
async fn count(api: &Api, cases: &Value, is_counted: fn(&str, &str) -> bool) -> (usize, usize) {
    let texts: Vec<String> = json::strings(cases).map(|case| case.replace('¦', "")).collect();
    let unmarked: Value = texts.iter().map(|text| text.replace(['«', '»'], "")).collect();
    let shown: Vec<String> = serde_json::from_str(&api.json(&unmarked.to_string()).await).unwrap();
    (texts.iter().zip(&shown).filter(|(text, shown)| is_counted(text, shown)).count(), texts.len())
}

/// All between the marks is gone. The mask may take more.
fn is_found(text: &str, shown: &str) -> bool {
    let (before, rest) = text.split_once('«').unwrap();
    let (_, after) = rest.split_once('»').unwrap();
    shown.split_once("[redacted]").is_some_and(|(start, end)| before.starts_with(start) && after.ends_with(end))
}

#[tokio::test]
async fn the_manual_has_the_hits_and_false_alarms_of_each_pattern() {
    let sample: Value = serde_saphyr::from_str(SAMPLE).unwrap();
    let mut rows = String::new();
    for pattern in ALL_PATTERNS {
        let api = Api::under(json!([{"patterns": [pattern]}])).await;
        let cases = &sample[pattern];
        rows += &format!("| `{pattern}` |");
        for (count, total) in [
            count(&api, &cases["usual"], is_found).await,
            count(&api, &cases["unusual"], is_found).await,
            count(&api, &cases["lookalikes"], |text, shown| text != shown).await,
        ] {
            rows += &format!(" {count} of {total} |");
        }
        rows += "\n";
    }
    assert!(MANUAL.contains(&rows), "docs/reference/redaction.md should have:\n{rows}");
}
