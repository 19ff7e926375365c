//! The lock file: each server's tools as they were reviewed.

mod diff;
mod file;
mod pinned;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use diff::{Difference, compare};
pub use file::{LockFile, LockedSource};
use foldhash::HashMap;
pub use pinned::{Lock, Pinned};
use serde_json::{Value, json};
use toolgate_handlers::Tool;
use toolgate_handlers::identity::digest;
use toolgate_handlers::tool::OutputForm;

/// Each [`record`], by its tool's name without the source's prefix.
pub type Tools = BTreeMap<String, Arc<Value>>;

/// What is reviewed of a tool: what a model reads, where a call goes, and what rules select by.
pub fn record(tool: &Tool) -> Value {
    let members = tool.listed(OutputForm::Any).concat();
    let definition: Value =
        serde_json::from_str(&format!("{{{}}}", members.trim_start_matches(','))).unwrap_or(members.into());
    let sent_as = tool.parameters.iter().map(|it| (&it.argument, format!("{:?} {}", it.location, it.wire_name)));
    let mut record = match &tool.endpoint {
        Some(endpoint) => json!({"endpoint": endpoint.to_string(), "parameters": sent_as.collect::<Value>()}),
        None => json!({"upstream_name": tool.id}),
    };
    for (key, list) in [("tags", json!(tool.tags)), ("scopes", json!(tool.security))]
        .into_iter()
        .filter(|(_, list)| *list != json!([]))
    {
        record[key] = list;
    }
    record["definition"] = definition;
    record
}

type Digest = [u8; 32];

/// The order of keys is no change.
fn digest_of(mut record: Value) -> Digest {
    record.sort_all_objects();
    digest(&[record.to_string().as_bytes()])
}

/// The digests of one file's records, each worked out once however many tenants share it.
#[derive(Default)]
struct Digests(HashMap<*const Value, Digest>);

impl Digests {
    fn of(&mut self, record: &Arc<Value>) -> Digest {
        *self.0.entry(Arc::as_ptr(record)).or_insert_with(|| digest_of(Value::clone(record)))
    }
}
