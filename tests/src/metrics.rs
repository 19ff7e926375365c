//! The admin listener, and the numbers on it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{Gateway, eventually, merged};

pub fn with_admin(changes: Value) -> Value {
    merged(json!({"admin_listen": "127.0.0.1:0"}), changes)
}

/// Each series, written as in `calls_total{server="a",outcome="ok"}`, with its value.
pub async fn metrics(gateway: &Gateway) -> BTreeMap<String, f64> {
    let response = gateway.http.get(format!("{}/metrics", gateway.admin.as_ref().unwrap())).send().await.unwrap();
    let text = response.text().await.unwrap();
    let series = text.lines().filter_map(|line| line.strip_prefix("toolgate_")?.rsplit_once(' '));
    series.map(|(name, value)| (name.trim_end_matches("{}").to_owned(), value.parse().unwrap())).collect()
}

pub async fn metric_becomes(gateway: &Gateway, series: &str, value: f64) {
    eventually(&format!("{series} is {value}"), async || metrics(gateway).await.get(series) == Some(&value)).await;
}
