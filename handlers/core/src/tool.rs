//! A tool's description, and the set of them that a handler offers.

use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use http::Method;
use serde_json::{Map, Value};

use crate::crypto::{digest, hex};
use crate::mirror::Mirrored;
use crate::schema::Schema;
use crate::unique_id;

/// Immutable once it is in a [`ToolSet`], and shared by every server that uses the same source.
#[derive(Clone, Debug)]
pub struct Tool {
    /// What the source calls it, such as an `operationId`.
    pub id: String,
    /// Its position in the handler's own [`ToolSet`].
    pub index: usize,
    /// Made of `A-Za-z0-9_-`. A catalogue adds the prefix and limits the length.
    pub name: String,
    pub description: String,
    pub annotations: Map<String, Value>,
    /// Further members of the definition, such as `title`.
    pub extra: Map<String, Value>,
    pub endpoint: Option<HttpEndpoint>,
    pub tags: Vec<String>,
    /// The source's own idea of who may call it: all scopes of any one entry. Empty when it states none.
    pub security: Vec<Vec<String>>,
    pub parameters: Vec<Parameter>,
    pub input: Schema,
    pub output: Option<Schema>,
    /// As the source declared them, whether or not the client is still asked for them.
    pub mirrored: Vec<Mirrored>,
    /// The paths of the arguments that were taken out of `input`, so that only the gateway can set them.
    pub withheld: Vec<Vec<String>>,
    listed: OnceLock<Listed>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HttpEndpoint {
    pub method: Method,
    pub path: String,
}

impl std::fmt::Display for HttpEndpoint {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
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
    /// Passed to the source as it is.
    Argument,
}

/// What a revision of the protocol allows as structured output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OutputForm {
    Unstructured,
    Object,
    Any,
}

/// The definition's JSON members after `name`.
#[derive(Clone, Debug)]
struct Listed {
    common: Box<str>,
    any_output: Box<str>,
    object_output: Box<str>,
    fingerprint: u64,
}

impl Tool {
    /// A tool whose arguments are the properties of `input`.
    pub fn new(id: &str, description: &str, input: &Value) -> Self {
        let parameters = crate::json::members(&input["properties"]).map(|(name, _)| Parameter {
            argument: name.clone(),
            wire_name: name.clone(),
            location: Location::Argument,
            is_required: crate::json::strings(&input["required"]).any(|required| required == name),
        });
        let mirrored = Mirrored::all_in(input).unwrap_or_default();
        Self { mirrored, ..Self::with_parameters(id, description, parameters.collect(), Schema::verbatim(input)) }
    }

    pub fn with_parameters(id: &str, description: &str, parameters: Vec<Parameter>, input: Schema) -> Self {
        Self {
            id: id.to_owned(),
            index: 0,
            name: replace_runs(id, is_name_character),
            description: description.to_owned(),
            annotations: Map::new(),
            extra: Map::new(),
            endpoint: None,
            tags: Vec::new(),
            security: Vec::new(),
            parameters,
            input,
            output: None,
            mirrored: Vec::new(),
            withheld: Vec::new(),
            listed: OnceLock::new(),
        }
    }

    /// A copy to change.
    pub fn revised(&self) -> Self {
        Self { listed: OnceLock::new(), ..self.clone() }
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
        let listed = self.listed.get_or_init(|| self.serialize());
        match form {
            OutputForm::Unstructured => [&listed.common, ""],
            OutputForm::Object if self.wraps_output() => [&listed.common, &listed.object_output],
            OutputForm::Object | OutputForm::Any => [&listed.common, &listed.any_output],
        }
    }

    /// Tells one definition from another by accident, but not against an attacker.
    pub fn fingerprint(&self) -> u64 {
        self.listed.get_or_init(|| self.serialize()).fingerprint
    }

    fn serialize(&self) -> Listed {
        let member = |key: &str, value: &Value| format!(",{}:{value}", Value::from(key));
        let mut common = member("description", &self.description.as_str().into());
        common += &member("inputSchema", &self.input.advertised());
        if !self.annotations.is_empty() {
            common += &member("annotations", &self.annotations.clone().into());
        }
        common.extend(self.extra.iter().map(|(key, value)| member(key, value)));
        let output = self.output.as_ref().map(Schema::advertised);
        let any_output = output.as_ref().map(|schema| member("outputSchema", schema));
        let wrapped = output.filter(|_| self.wraps_output()).map(crate::schema::wrap_as_result);
        Listed {
            fingerprint: foldhash::quality::FixedState::default().hash_one((&common, &any_output)),
            common: common.into(),
            any_output: any_output.unwrap_or_default().into(),
            object_output: wrapped.map(|schema| member("outputSchema", &schema)).unwrap_or_default().into(),
        }
    }

    /// Tells this tool from others of the same name, whatever else the source holds.
    pub fn suffix(&self) -> String {
        suffix_for(&self.endpoint.as_ref().map_or_else(|| self.id.clone(), HttpEndpoint::to_string))
    }
}

/// The tools of one source, in the order in which they are listed.
pub struct ToolSet {
    id: u64,
    tools: Vec<Arc<Tool>>,
}

impl ToolSet {
    /// Numbers the tools, and gives each of those that share a name a suffix.
    pub fn new(mut tools: Vec<Tool>) -> Self {
        let mut uses = foldhash::HashMap::<String, usize>::default();
        for tool in &tools {
            *uses.entry(tool.name.clone()).or_default() += 1;
        }
        for (index, tool) in tools.iter_mut().enumerate() {
            tool.index = index;
            if uses[&tool.name] > 1 {
                tool.name += &tool.suffix();
            }
        }
        Self { id: unique_id(), tools: tools.into_iter().map(Arc::new).collect() }
    }

    pub fn empty() -> Arc<Self> {
        static EMPTY: OnceLock<Arc<ToolSet>> = OnceLock::new();
        EMPTY.get_or_init(|| Arc::new(Self::new(Vec::new()))).clone()
    }

    /// Differs between any two sets of this process.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn tools(&self) -> &[Arc<Tool>] {
        &self.tools
    }
}

pub const MAX_NAME_LENGTH: usize = 64;

pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

/// Replaces each run of characters that are not `allowed` by one underscore.
pub fn replace_runs(text: &str, allowed: impl Fn(char) -> bool) -> String {
    let mut replaced = String::with_capacity(text.len());
    let mut in_run = false;
    for character in text.chars() {
        let is_allowed = allowed(character);
        if is_allowed || !in_run {
            replaced.push(if is_allowed { character } else { '_' });
        }
        in_run = !is_allowed;
    }
    replaced
}

/// An underscore and eight hexadecimal digits that depend on `identity` alone.
pub fn suffix_for(identity: &str) -> String {
    format!("_{}", hex(&digest(&[identity.as_bytes()])[..4]))
}

/// `name`, which is ASCII, cut so that it has at most `length` characters with `suffix` after it.
pub fn with_suffix(name: &str, suffix: &str, length: usize) -> String {
    format!("{}{suffix}", name.get(..length.saturating_sub(suffix.len())).unwrap_or(name))
}
