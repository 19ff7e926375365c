//! Specs: small ones that a test makes up, and published ones.

use std::io::Read;
use std::path::Path;

use serde_json::{Value, json};

use crate::merged;

/// A spec with a `GET /<id>` for each member of `operations`, whose value is laid over that operation.
pub fn spec_with(operations: Value) -> Value {
    let mut paths = json!({});
    for (id, changes) in operations.as_object().unwrap() {
        let operation = merged(json!({"operationId": id, "responses": {}}), changes.clone());
        paths[format!("/{id}")] = json!({"get": operation});
    }
    json!({"openapi": "3.1.0", "info": {"title": "Test", "version": "1"}, "paths": paths})
}

/// A file of the folder `$TOOLGATE_SPECS`, unpacked if it is gzipped.
///
/// The folder has an `index.json`, which gives each spec's `file` and its number of `operations`.
pub fn published(file: &str) -> Vec<u8> {
    let folder = std::env::var_os("TOOLGATE_SPECS").expect("TOOLGATE_SPECS must name a folder of published specs");
    let path = Path::new(&folder).join(file);
    let stored = std::fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    if !file.ends_with(".gz") {
        return stored;
    }
    let mut unpacked = Vec::new();
    flate2::read::GzDecoder::new(&stored[..]).read_to_end(&mut unpacked).unwrap();
    unpacked
}
