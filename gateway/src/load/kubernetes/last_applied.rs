//! Finding the empty keys that a client-side `kubectl apply` drops. It keeps them in an annotation.

use serde::Deserialize;
use serde_json::Value;

/// The annotations of an object that matter.
#[derive(Clone, Default, Deserialize)]
pub(super) struct Annotations {
    #[serde(rename = "kubectl.kubernetes.io/last-applied-configuration")]
    last_applied: Option<String>,
}

impl Annotations {
    /// Returns `spec` as its author wrote it. Without its empty `scopes:`, a rule would need no scope.
    pub fn with_dropped_nulls(&self, mut spec: Value) -> Value {
        if let Some(text) = &self.last_applied
            && let Ok(applied) = serde_json::from_str::<Value>(text)
        {
            restore_nulls(&mut spec, &applied["spec"]);
        }
        spec
    }
}

/// A key that has been given a value since keeps it.
fn restore_nulls(stored: &mut Value, applied: &Value) {
    match (stored, applied) {
        (Value::Object(stored), Value::Object(applied)) => {
            for (key, value) in applied {
                if let Some(member) = stored.get_mut(key) {
                    restore_nulls(member, value);
                } else if value.is_null() {
                    stored.insert(key.clone(), Value::Null);
                }
            }
        }
        (Value::Array(stored), Value::Array(applied)) => {
            for (item, value) in stored.iter_mut().zip(applied) {
                restore_nulls(item, value);
            }
        }
        _ => {}
    }
}
