//! One tool: what its source says about it, and its JSON in a listing.

use std::fmt;
use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use foldhash::HashSet;
use http::Method;
use serde_json::{Map, Value};

use super::names::{is_name_character, replace_runs, suffix_for};
use super::source_digest::SourceDigest;
use crate::json;
use crate::mirror::Mirrored;
use crate::revision::OutputForm;
use crate::schema::{Schema, admit_notes, wrap_as_result};

/// A tool is immutable once it is in a [`ToolSet`](crate::ToolSet), and is shared by every server that uses the
/// same source.
#[derive(Clone, Debug)]
pub struct Tool {
    /// What the source calls it, such as an `operationId`.
    pub id: String,
    /// Its position in the handler's own [`ToolSet`](crate::ToolSet).
    pub index: usize,
    /// The name is made of `A-Za-z0-9_-`. A catalogue adds the prefix and limits the length.
    pub name: String,
    pub description: String,
    /// The `summary` of an operation that has one.
    pub operation_summary: Option<Box<str>>,
    pub annotations: Map<String, Value>,
    /// What the source and the configuration state, where `annotations` also has hints that follow from that.
    pub stated_annotations: Option<Box<Map<String, Value>>>,
    /// Further members of the definition, such as `title`.
    pub extra: Map<String, Value>,
    pub endpoint: Option<HttpEndpoint>,
    /// The stored text that each call sends, such as a GraphQL query. A lock covers it.
    pub operation_text: Option<Arc<str>>,
    pub tags: Vec<String>,
    /// The scopes that the source asks for: a caller needs all of any one entry. It is empty if none are stated.
    pub security: Vec<Vec<String>>,
    pub parameters: Vec<Parameter>,
    /// Its body is a JSON Merge Patch, in which null clears a field.
    pub takes_merge_patch: bool,
    pub input: Schema,
    pub output: Option<Schema>,
    /// The mirrored arguments as the source declared them, whether or not the client is still asked for them.
    pub mirrored: Vec<Mirrored>,
    /// The paths of the arguments that were taken out of `input`, so that only the gateway can set them.
    pub withheld: Vec<Vec<String>>,
    /// It is absent where the source has none, or where no lock needs it.
    pub source_digest: Option<SourceDigest>,
    serialized: OnceLock<Serialized>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HttpEndpoint {
    pub method: Method,
    pub path: String,
}

impl fmt::Display for HttpEndpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.method, self.path)
    }
}

/// A top-level argument, and what the source knows it as.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub argument: String,
    pub wire_name: String,
    pub location: Location,
    pub is_required: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub enum Location {
    Path,
    Query,
    Header,
    Cookie,
    Body,
    /// The argument is passed to the source as it is.
    Argument,
}

/// The JSON members of a definition that follow `name`, each with a comma before it. They are written only once.
#[derive(Clone, Debug)]
struct Serialized {
    /// Every member but `outputSchema`.
    common: Box<str>,
    /// `outputSchema`, which admits notes, or empty if there is none.
    output: Box<str>,
    /// `outputSchema` inside `{"result": ...}`, or empty if the tool does not wrap its output.
    wrapped_output: Box<str>,
    fingerprint: u64,
}

impl Tool {
    /// A tool whose arguments are the properties of `input`.
    pub fn new(id: &str, description: &str, input: &Value) -> Self {
        let required: HashSet<&str> = json::strings(&input["required"]).collect();
        let mut parameters = Vec::new();
        for (name, _) in json::members(&input["properties"]) {
            parameters.push(Parameter {
                argument: name.clone(),
                wire_name: name.clone(),
                location: Location::Argument,
                is_required: required.contains(name.as_str()),
            });
        }
        let mut tool = Self::with_parameters(id, description, parameters, Schema::verbatim(input));
        tool.mirrored = Mirrored::all_in(input).unwrap_or_default();
        tool
    }

    pub fn with_parameters(id: &str, description: &str, parameters: Vec<Parameter>, input: Schema) -> Self {
        Self {
            id: id.to_owned(),
            index: 0,
            name: replace_runs(id, is_name_character),
            description: description.to_owned(),
            operation_summary: None,
            annotations: Map::new(),
            stated_annotations: None,
            extra: Map::new(),
            endpoint: None,
            operation_text: None,
            tags: Vec::new(),
            security: Vec::new(),
            parameters,
            takes_merge_patch: false,
            input,
            output: None,
            mirrored: Vec::new(),
            withheld: Vec::new(),
            source_digest: None,
            serialized: OnceLock::new(),
        }
    }

    /// A copy that may be changed. Unlike a clone, it does not keep the JSON that was written for the original.
    pub fn revised(&self) -> Self {
        Self { serialized: OnceLock::new(), ..self.clone() }
    }

    /// A copy with its schemas as the first release listed them, to compare with a lock file that it wrote.
    pub fn as_first_released(&self) -> Self {
        let output = self.output.as_ref().map(Schema::as_first_released);
        Self { input: self.input.as_first_released(), output, ..self.revised() }
    }

    /// The arguments that a modern client must repeat in headers. It does not know those that the gateway sets.
    pub fn mirrored_by_client(&self) -> impl Iterator<Item = &Mirrored> {
        self.mirrored.iter().filter(|mirrored| !self.withheld.iter().any(|path| mirrored.path.starts_with(path)))
    }

    /// The first line of the description.
    pub fn summary(&self) -> &str {
        self.description.lines().next().unwrap_or_default()
    }

    pub fn is_read_only(&self) -> bool {
        self.annotations.get("readOnlyHint") == Some(&Value::Bool(true))
    }

    /// Whether `outputSchema` and results both go inside `{"result": ...}` where an object is needed.
    pub fn wraps_output(&self) -> bool {
        self.output.as_ref().is_some_and(|output| !output.is_object())
    }

    /// The JSON that follows the name in a listing, in two parts and without the closing brace.
    pub fn listed(&self, form: OutputForm) -> [&str; 2] {
        let serialized = self.serialized();
        let output: &str = match form {
            OutputForm::Unstructured => "",
            OutputForm::Object if self.wraps_output() => &serialized.wrapped_output,
            OutputForm::Object | OutputForm::Any => &serialized.output,
        };
        [&serialized.common, output]
    }

    /// Like [`Tool::listed`], with the `outputSchema` of the source's value, which says nothing of the gateway's notes.
    pub fn declared(&self) -> (&str, String) {
        let output = self.output.as_ref().map(|schema| json_member("outputSchema", &schema.advertised()));
        (&self.serialized().common, output.unwrap_or_default())
    }

    /// A hash of the definition. It shows accidental changes, but an attacker could make two that are equal.
    pub fn fingerprint(&self) -> u64 {
        self.serialized().fingerprint
    }

    /// A suffix that tells this tool from others of the same name. It does not depend on the source's other tools.
    pub fn suffix(&self) -> String {
        match &self.endpoint {
            Some(endpoint) => suffix_for(&endpoint.to_string()),
            None => suffix_for(&self.id),
        }
    }

    fn serialized(&self) -> &Serialized {
        self.serialized.get_or_init(|| self.serialize())
    }

    fn serialize(&self) -> Serialized {
        let mut common = json_member("description", &self.description.as_str().into());
        common += &json_member("inputSchema", &self.input.advertised_input());
        if !self.annotations.is_empty() {
            common += &json_member("annotations", &self.annotations.clone().into());
        }
        for (key, value) in &self.extra {
            common += &json_member(key, value);
        }

        let mut output = None;
        let mut wrapped_output = String::new();
        if let Some(schema) = &self.output {
            let advertised = schema.advertised();
            output = Some(json_member("outputSchema", &admit_notes(advertised.clone())));
            if self.wraps_output() {
                wrapped_output = json_member("outputSchema", &wrap_as_result(advertised));
            }
        }

        Serialized {
            fingerprint: foldhash::quality::FixedState::default().hash_one((&common, &output)),
            common: common.into(),
            output: output.unwrap_or_default().into(),
            wrapped_output: wrapped_output.into(),
        }
    }
}

/// One member of a JSON object, with the comma that goes before it.
fn json_member(key: &str, value: &Value) -> String {
    format!(",{}:{value}", Value::from(key))
}
