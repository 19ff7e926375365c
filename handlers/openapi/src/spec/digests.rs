//! The digest of what a spec says about an operation: its own text, what it inherits, and all that those refer to.
//!
//! Lock files hold these digests, so what they cover must never change.

use foldhash::{HashMap, HashSet};
use serde_json::{Value, json};
use toolgate_core::tool::SourceDigest;

use super::paths::FoundOperation;
use crate::document::{DocumentPosition, Documents, SpecError};

const REFERENCE_KEYS: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
/// The pointers of what every operation depends on.
const INHERITED: [&str; 7] = [
    "/swagger",
    "/openapi",
    "/security",
    "/consumes",
    "/produces",
    "/securityDefinitions",
    "/components/securitySchemes",
];
const STEPS_PER_PART: usize = 16;

pub(super) struct Digests<'a, 'f> {
    documents: &'a mut Documents<'f>,
    /// The parts that operations share are each read once.
    known: HashMap<DocumentPosition, Part>,
}

struct Part {
    digest: SourceDigest,
    /// Where its references lead.
    targets: Vec<DocumentPosition>,
}

impl<'a, 'f> Digests<'a, 'f> {
    pub fn new(documents: &'a mut Documents<'f>) -> Self {
        documents.start_second_reading();
        Self { documents, known: HashMap::default() }
    }

    /// The responses count only for a tool with an output schema, since under a lock no other shows them.
    pub fn of_operation(&mut self, found: &FoundOperation, has_output: bool) -> Result<SourceDigest, SpecError> {
        self.documents.budget.release_to(0);
        let mut operation = self.documents.get(&found.position)?;
        if !has_output && let Value::Object(members) = &mut operation.value {
            members.shift_remove("responses");
        }
        let own = self.part(operation.value, &operation.position)?;

        let mut pending = own.targets;
        pending.extend(INHERITED.map(|pointer| DocumentPosition { document: 0, pointer: pointer.to_owned() }));
        pending.extend(found.shared_parameters.iter().chain(&found.shared_servers).cloned());
        let mut seen = HashSet::default();
        let mut digests = vec![SourceDigest::of(json!([found.method.as_str(), found.path])), own.digest];
        while let Some(position) = pending.pop() {
            self.documents.budget.spend(STEPS_PER_PART)?;
            if seen.insert(position.clone()) {
                let part = self.part_at(position)?;
                digests.push(part.digest);
                pending.extend(part.targets.iter().filter(|target| !seen.contains(*target)).cloned());
            }
        }
        Ok(SourceDigest::of_parts(&digests))
    }

    fn part_at(&mut self, position: DocumentPosition) -> Result<&Part, SpecError> {
        if !self.known.contains_key(&position) {
            self.documents.budget.release_to(0);
            let value = self.documents.get(&position)?.value;
            let part = self.part(value, &position)?;
            self.documents.budget.keep(1 + part.targets.len())?;
            self.known.insert(position.clone(), part);
        }
        Ok(&self.known[&position])
    }

    fn part(&mut self, mut value: Value, position: &DocumentPosition) -> Result<Part, SpecError> {
        // The targets must come in the same order, however the keys are written.
        value.sort_all_objects();
        let mut targets = Vec::new();
        self.find_targets(&value, position, &mut targets);
        self.documents.budget.check_not_aborted().map_err(|error| SpecError::new(error.message))?;
        Ok(Part { digest: SourceDigest::of(value), targets })
    }

    /// A reference that leads nowhere, as in an example, counts only as text.
    fn find_targets(&mut self, value: &Value, position: &DocumentPosition, targets: &mut Vec<DocumentPosition>) {
        match value {
            Value::Object(members) => {
                for (key, member) in members {
                    if let Value::String(reference) = member
                        && REFERENCE_KEYS.contains(&key.as_str())
                    {
                        targets.extend(self.documents.resolve(position, reference).ok());
                    } else if member.is_object() || member.is_array() {
                        self.find_targets(member, &position.child(key), targets);
                    }
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate().filter(|(_, item)| item.is_object() || item.is_array()) {
                    self.find_targets(item, &position.child(&index.to_string()), targets);
                }
            }
            _ => {}
        }
    }
}
