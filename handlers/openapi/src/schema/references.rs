//! Giving each target of a reference a name, and queueing it to be lowered once.

use foldhash::HashMap;
use serde_json::{Value, json};
use toolgate_core::json::weight;
use toolgate_core::schema::REFERENCE_PREFIX;
use toolgate_core::tool::{is_name_character, replace_runs};

use crate::document::{DocumentPosition, Documents, SpecError};

const MAX_NAME_BYTES: usize = 80;

/// A definition that has been referred to, and is not lowered yet.
pub(super) struct PendingDefinition {
    pub name: String,
    pub position: DocumentPosition,
}

#[derive(Default)]
pub(super) struct ReferenceTargets {
    names: HashMap<DocumentPosition, String>,
    /// How many targets have asked for each name.
    name_uses: HashMap<String, usize>,
    pending: Vec<PendingDefinition>,
}

impl ReferenceTargets {
    /// A reference to the definition of what stands at `position`, which is queued if it is new.
    pub fn refer_to(&mut self, position: DocumentPosition, documents: &mut Documents<'_>) -> Result<Value, SpecError> {
        if let Some(name) = self.names.get(&position) {
            return Ok(reference_to(name));
        }
        documents.budget.keep(weight::of_bytes(2 * position.pointer.len()))?;
        let name = self.claim_name(preferred_name(&position, documents));
        let reference = reference_to(&name);
        self.names.insert(position.clone(), name.clone());
        self.pending.push(PendingDefinition { name, position });
        Ok(reference)
    }

    pub fn next_pending(&mut self) -> Option<PendingDefinition> {
        self.pending.pop()
    }

    /// Adds a number to `name` if it is taken or empty.
    fn claim_name(&mut self, mut name: String) -> String {
        while self.name_uses.contains_key(&name) || name.is_empty() {
            let uses = self.name_uses.entry(name.clone()).or_insert(1);
            *uses += 1;
            name = format!("{name}_{uses}");
        }
        self.name_uses.insert(name.clone(), 1);
        name
    }
}

pub(super) fn reference_to(name: &str) -> Value {
    json!({"$ref": format!("{REFERENCE_PREFIX}{name}")})
}

/// The target's key, or the name of its file if it is a whole document.
fn preferred_name(position: &DocumentPosition, documents: &Documents<'_>) -> String {
    let mut source = position.last_key();
    if source.is_empty() {
        let file_name = documents.url(position.document).path().rsplit('/').next().unwrap_or_default();
        source = file_name.split('.').next().unwrap_or_default();
    }
    let mut name = replace_runs(source, |character| is_name_character(character) || character == '.');
    // The end of a long, qualified name says the most.
    name.drain(..name.len().saturating_sub(MAX_NAME_BYTES));
    name
}
