//! The schema of a tool's input or output.

use std::fmt;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use parking_lot::Mutex;
use serde_json::Value;

use super::advertise::{self, advertise};
use super::definitions::Definitions;
use super::retention::Evict;
use super::scale::SchemaScale;
use super::validator::{SchemaCompileError, Validator, describe_violations, parse_schema};
use crate::budget;
use crate::json::{Document, Node};

/// Describing violations parses the schema and compiles parts of it, which is too much for an I/O worker.
const STEPS_TO_DESCRIBE: usize = 100_000;

#[derive(Clone)]
pub struct Schema {
    /// The schema is kept as text, which takes a seventh of the memory of a tree.
    root: Arc<str>,
    is_object: bool,
    /// Whether a self-contained `root` is advertised unchanged.
    is_verbatim: bool,
    /// What a schema from a spec refers to. Without them, `root` is self-contained.
    definitions: Option<Arc<Definitions>>,
    validator: Arc<ValidatorSlot>,
}

#[derive(Default)]
struct ValidatorSlot {
    compiled: ArcSwapOption<Validator>,
    /// It is locked while the schema is compiled, so that those who come at once share the work.
    error: Mutex<Option<SchemaCompileError>>,
}

impl Evict for ValidatorSlot {
    fn evict(&self) {
        self.compiled.store(None);
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.root)
    }
}

impl Schema {
    /// About the most that references add to an advertised schema.
    pub const ADVERTISED_BYTES: usize = advertise::MAX_BYTES;

    /// A self-contained schema that is advertised as it is.
    pub fn verbatim(root: &Value) -> Self {
        Self::new(root, None)
    }

    /// A well-formed, self-contained schema of any draft, which is advertised as plainly as a spec's.
    pub fn plain(root: &Value) -> Self {
        Self { is_verbatim: false, ..Self::new(root, None) }
    }

    fn new(root: &Value, definitions: Option<Arc<Definitions>>) -> Self {
        let is_object = root["type"] == "object";
        Self { root: root.to_string().into(), is_object, is_verbatim: true, definitions, validator: Arc::default() }
    }

    /// Gives a schema from a spec its definitions, once all of them are known.
    pub fn refer_to(&mut self, definitions: &Arc<Definitions>) {
        self.definitions = Some(definitions.clone());
    }

    /// Another schema that refers to the same definitions.
    pub fn with_root(&self, root: &Value) -> Self {
        Self { is_verbatim: self.is_verbatim, ..Self::new(root, self.definitions.clone()) }
    }

    /// The schema as a tree, without the shared definitions. Each call parses it anew.
    pub fn root(&self) -> Value {
        parse_schema(&self.root)
    }

    pub fn definitions(&self) -> Option<&Definitions> {
        self.definitions.as_deref()
    }

    pub(crate) fn is_object(&self) -> bool {
        self.is_object
    }

    /// The form that clients are shown of an output schema.
    pub fn advertised(&self) -> Value {
        match &self.definitions {
            Some(definitions) => advertise(&self.root(), definitions),
            None if self.is_verbatim => self.root(),
            None => {
                let (root, definitions) = advertise::lower(&self.root());
                advertise(&root, &definitions)
            }
        }
    }

    /// The schema as the first release listed it: a self-contained one as it is, and any with all of its options.
    pub(crate) fn as_first_released(&self) -> Self {
        Self::verbatim(&if self.definitions.is_some() { self.advertised() } else { self.root() })
    }

    /// The form that clients are shown of an input schema.
    pub fn advertised_input(&self) -> Value {
        self.show_input(|root, definitions| Some(advertise(root, definitions))).unwrap_or_else(|| self.root())
    }

    /// An input schema that names each part which is cut, or `None` if [`Schema::advertised_input`] cuts nothing.
    pub fn input_with_cuts_marked(&self) -> Option<Value> {
        self.show_input(advertise::with_cuts_marked)
    }

    /// The part of an input schema that a cut names, or that a path of properties such as `body.user` leads to.
    pub fn input_part(&self, path: &str) -> Option<Value> {
        let plain = Self { is_verbatim: false, ..self.clone() };
        plain.show_input(|root, definitions| advertise::part(root, definitions, path))
    }

    /// It is `None` for a schema that is advertised unchanged.
    fn show_input(&self, show: impl FnOnce(&Value, &Definitions) -> Option<Value>) -> Option<Value> {
        let mut shown = match &self.definitions {
            Some(definitions) => show(&self.root(), definitions)?,
            None if self.is_verbatim => return None,
            None => {
                let (mut root, definitions) = advertise::lower(&self.root());
                advertise::flatten(&mut root, &definitions);
                show(&root, &definitions)?
            }
        };
        advertise::hide_empty_options(&mut shown);
        Some(shown)
    }

    /// The validator is compiled on first use, because most tools of a large catalogue are never called.
    pub fn validator(&self) -> Result<Arc<Validator>, SchemaCompileError> {
        match self.compiled_validator() {
            Some(validator) => Ok(validator),
            // The outcome is kept for all callers, so it must not depend on the budget of the first.
            None => budget::exempt(|| self.compile()),
        }
    }

    /// The validator, if getting it takes no work.
    pub fn compiled_validator(&self) -> Option<Arc<Validator>> {
        self.validator.compiled.load_full()
    }

    fn compile(&self) -> Result<Arc<Validator>, SchemaCompileError> {
        let mut error = self.validator.error.lock();
        if let Some(error) = &*error {
            return Err(error.clone());
        }
        if let Some(validator) = self.compiled_validator() {
            return Ok(validator);
        }
        let outcome = Validator::compile(self.root.clone(), self.definitions.clone());
        let validator = Arc::new(outcome.inspect_err(|failure| *error = Some(failure.clone()))?);
        self.validator.compiled.store(Some(validator.clone()));
        if let Some(definitions) = self.definitions() {
            // Whatever cannot be weighed was skipped when the spec was loaded.
            let weigh = || SchemaScale::new(Some(definitions), usize::MAX).weigh(&self.root()).unwrap_or_default();
            definitions.validators.add(&self.validator, weigh);
        }
        Ok(validator)
    }

    /// Says why `value` does not fit, if it does not.
    pub fn violations_in(&self, value: Node<'_>) -> Option<String> {
        match self.validator() {
            Ok(validator) if validator.is_valid(value) => None,
            Ok(_) if budget::spend(STEPS_TO_DESCRIBE).is_err() => Some(String::new()),
            Ok(validator) => Some(describe_violations(&validator, value)),
            Err(error) => Some(format!("the schema cannot be used: {error}")),
        }
    }

    /// Says what is first wrong with the part of `value` at `pointer`, if anything is.
    pub fn first_violation_below(&self, value: &Value, pointer: &str) -> Option<String> {
        let document = Document::from(value);
        let mut part = document.root();
        for token in pointer.split('/').skip(1) {
            let key = token.replace("~1", "/").replace("~0", "~");
            part = part.get(&key).or_else(|| part.items().nth(key.parse().ok()?))?;
        }
        self.validator().ok()?.describe_first_below(document.root(), part)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_oldest_validators_of_a_spec_make_room_and_are_compiled_again() {
        let schemas = [("Shared".to_owned(), json!({"enum": Vec::from_iter(0..100)}))].into_iter().collect();
        let validators = crate::schema::Retention::up_to(250);
        let definitions = Arc::new(Definitions { schemas, validators, ..Definitions::default() });
        let tools = [(); 3].map(|()| Schema::new(&json!({"$ref": "#/$defs/Shared"}), Some(definitions.clone())));
        let kept_after = |index: usize| {
            assert!(tools[index].validator().is_ok());
            tools.each_ref().map(|tool| tool.compiled_validator().is_some())
        };
        assert_eq!([0, 1, 2, 0].map(kept_after)[1..], [[true, true, false], [false, true, true], [true, false, true]]);
    }

    #[test]
    fn each_violation_names_its_place_and_the_cure() {
        let line = json!({"type": "object", "required": ["sku"], "properties": {"count": {"minimum": 1}}});
        let properties = json!({
            "season": {"enum": ["spring", "autumn"]},
            "lines": {"anyOf": [{"type": "null"}, {"type": "array", "items": line}]},
        });
        let schema = Schema::verbatim(&json!({"properties": properties, "additionalProperties": false}));
        let value = Document::from(&json!({"season": "winter", "lines": [{"count": 0}], "lnes": 1}));
        let description = schema.violations_in(value.root()).unwrap();
        for wanted in [
            "`season` must be one of: \"spring\", \"autumn\"",
            "`lines[0].sku` is required",
            "`lines[0].count`: 0 is less than the minimum of 1",
            "`lnes` is not an argument. Did you mean `lines`?",
        ] {
            assert!(description.contains(wanted), "{description}");
        }
    }
}
