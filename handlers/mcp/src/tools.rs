//! Turning the server's tool definitions into the gateway's tools.

use std::sync::Arc;

use foldhash::HashSet;
use serde_json::{Map, Value, json};
use toolgate_core::handler::Diagnostics;
use toolgate_core::json::weight::{NODE_BYTES, NodeLimits};
use toolgate_core::json::{self, JsonText, excerpt};
use toolgate_core::memory::Reservation;
use toolgate_core::mirror::Mirrored;
use toolgate_core::schema::{Schema, restate_nullable};
use toolgate_core::tool::{Location, Parameter, SourceDigest};
use toolgate_core::{Tool, ToolSet, budget};

use crate::error::McpError;
use crate::nodes::{self, MAX_RESULT_NODES};
use crate::schemas::{
    NodeBudget, SchemaForm, UnusableSchema, inline_root_reference, is_argument_name, make_usable, rename_arguments,
    spell_out_boolean_properties,
};

const MAX_TOOLS: usize = 20_000;
/// Schemas are kept as text. This is for the rest of all tools together, which is kept as trees.
const MAX_KEPT_NODES: usize = 200_000;
/// A definition is kept in parts, serialized for listings, and perhaps again as the configuration has changed it.
const COPIES_OF_A_DEFINITION: usize = 3;

/// A listing's tools, and their room in the cache of lists.
pub(crate) struct CachedTools {
    pub set: Arc<ToolSet>,
    pub room: Reservation,
}

impl Drop for CachedTools {
    fn drop(&mut self) {
        self.set.retire();
    }
}

/// Why a tool is skipped. The text is for the operator.
#[derive(Debug, thiserror::Error)]
enum UnusableTool {
    #[error("it runs only as a task")]
    TaskOnly,
    #[error("it has no name")]
    Unnamed,
    #[error("its inputSchema is not that of an object")]
    InputNotObject,
    #[error(transparent)]
    MirrorHeader(Box<dyn std::error::Error>),
    #[error("it is listed twice")]
    Duplicate,
    #[error("it has over {MAX_RESULT_NODES} JSON values, or is nested too deeply")]
    TooLarge,
    #[error(transparent)]
    Schema(#[from] UnusableSchema),
    #[error("an argument whose name model APIs refuse is behind a `$ref`; `verbatim_schemas` lists it as it is")]
    ArgumentName,
}

/// The memory that the tools will take. Refuses a listing for which that is far more than its text.
pub(crate) fn room_for(definitions: &[JsonText]) -> Result<usize, McpError> {
    if definitions.len() > MAX_TOOLS {
        return Err(McpError::Malformed("a list of over 20,000 tools"));
    }
    let mut kept = 0;
    for definition in definitions {
        // This one will be skipped.
        if nodes::check(definition.bytes(), MAX_RESULT_NODES).is_err() {
            continue;
        }
        for (key, value) in definition.members().unwrap_or_default() {
            if key != "inputSchema" && key != "outputSchema" {
                kept += nodes::count(value.bytes(), usize::MAX, MAX_KEPT_NODES);
            }
        }
        if kept > MAX_KEPT_NODES {
            return Err(McpError::TooManyNodes(MAX_KEPT_NODES));
        }
    }
    let text_bytes: usize = definitions.iter().map(|definition| definition.bytes().len()).sum();
    Ok(COPIES_OF_A_DEFINITION * text_bytes + kept * NODE_BYTES + definitions.len() * size_of::<Tool>())
}

/// Builds the tools that can be used, and logs and keeps why each of the others cannot.
pub(crate) fn tool_set(definitions: &[JsonText], server: &str, limits: NodeLimits, form: SchemaForm) -> ToolSet {
    let room = || NodeBudget { for_one: limits.tool, for_all: limits.source, used: 0 };
    let mut reader = ToolReader { server, form, names: HashSet::default(), inputs: room(), outputs: room() };
    let mut tools = Vec::new();
    let mut skipped = Vec::new();
    let mut skip = |name: &str, error: UnusableTool| {
        let reason = format!("{}: {}", excerpt(name, 100), excerpt(&error.to_string(), 300));
        tracing::warn!(server, "skipped the upstream's tool {reason}");
        skipped.push(reason);
    };
    let mut add = |text: &JsonText| {
        let Ok(definition) = nodes::parse(text.bytes(), MAX_RESULT_NODES) else {
            return skip(text.as_str(), UnusableTool::TooLarge);
        };
        match reader.read(&definition) {
            Ok(tool) => tools.push(tool),
            Err(error) => skip(&definition["name"].to_string(), error),
        }
    };
    // Once the budget is spent, each further tool is skipped for that reason.
    let _ = budget::within(limits.steps, || definitions.iter().for_each(&mut add));
    ToolSet::new(tools).with_diagnostics(Diagnostics { skipped, warnings: Vec::new() })
}

struct ToolReader<'a> {
    server: &'a str,
    form: SchemaForm,
    /// Those of the tools so far.
    names: HashSet<String>,
    inputs: NodeBudget,
    outputs: NodeBudget,
}

impl ToolReader<'_> {
    fn read(&mut self, definition: &Value) -> Result<Tool, UnusableTool> {
        let mut members = definition.as_object().cloned().unwrap_or_default();
        let name = take(&mut members, "name");
        let description = take(&mut members, "description");
        let input = take(&mut members, "inputSchema");
        let output = take(&mut members, "outputSchema");
        let annotations = take(&mut members, "annotations");
        let execution = take(&mut members, "execution");

        // The experimental tasks of 2025-11-25 are not relayed.
        if execution["taskSupport"] == "required" {
            return Err(UnusableTool::TaskOnly);
        }
        let name = non_empty_text(&name).ok_or(UnusableTool::Unnamed)?;
        let description = non_empty_text(&description).unwrap_or(name);
        let mut input = self.usable_input(name, input)?;
        let mut tool = match self.form {
            SchemaForm::Plain => plain_tool(name, description, input)?,
            SchemaForm::Verbatim => {
                spell_out_boolean_properties(&mut input);
                Tool::new(name, description, &input)
            }
        };
        if !self.names.insert(name.to_owned()) {
            return Err(UnusableTool::Duplicate);
        }
        tool.output = self.usable_output(name, output);
        tool.annotations = annotations.as_object().cloned().unwrap_or_default();
        tool.extra = members;
        tool.source_digest = Some(SourceDigest::of(definition.clone()));
        drop_malformed_members(&mut tool);
        Ok(tool)
    }

    fn usable_input(&mut self, name: &str, mut input: Value) -> Result<Value, UnusableTool> {
        // Servers write these for a tool without arguments.
        if input.is_null() || input == json!([]) {
            self.warn_of_repairs(name, "inputSchema", &["type".into()]);
            input = json!({});
        }
        if !input.is_object() {
            return Err(UnusableTool::InputNotObject);
        }
        let repaired = make_usable(&mut input, &mut self.inputs)?;
        if input.get("type").is_some_and(|types| json::strings(types).all(|name| name != "object")) {
            return Err(UnusableTool::InputNotObject);
        }
        input["type"] = "object".into();
        Mirrored::all_in(&input).map_err(|error| UnusableTool::MirrorHeader(error.into()))?;
        self.warn_of_repairs(name, "inputSchema", &repaired);
        Ok(input)
    }

    /// A tool works without an output schema, so one that cannot be used costs no more than itself.
    fn usable_output(&mut self, name: &str, mut output: Value) -> Option<Schema> {
        let server = self.server;
        if !output.is_object() {
            if !output.is_null() {
                tracing::warn!(server, "left out the outputSchema of the upstream's tool {name:?}: it is no object");
            }
            return None;
        }
        match make_usable(&mut output, &mut self.outputs) {
            Ok(repaired) => self.warn_of_repairs(name, "outputSchema", &repaired),
            Err(error) => {
                tracing::warn!(server, "left out the outputSchema of the upstream's tool {name:?}: {error}");
                return None;
            }
        }
        if self.form == SchemaForm::Verbatim {
            spell_out_boolean_properties(&mut output);
            return Some(Schema::verbatim(&output));
        }
        restate_nullable(&mut output);
        Some(Schema::plain(&output))
    }

    fn warn_of_repairs(&self, name: &str, schema: &str, keywords: &[String]) {
        if !keywords.is_empty() {
            let (server, keywords) = (self.server, keywords.join("`, `"));
            tracing::warn!(server, "repaired the {schema} of the upstream's tool {name:?}: malformed `{keywords}`");
        }
    }
}

fn plain_tool(name: &str, description: &str, mut input: Value) -> Result<Tool, UnusableTool> {
    inline_root_reference(&mut input);
    restate_nullable(&mut input);
    input["type"] = "object".into();
    let renamed = rename_arguments(&mut input);
    let mut tool = Tool::new(name, description, &input);
    let mut renamed = Vec::from_iter(renamed);
    renamed.sort();
    let new_names: HashSet<&str> = renamed.iter().map(|(_, new)| new.as_str()).collect();
    tool.parameters.retain(|parameter| !new_names.contains(parameter.argument.as_str()));
    let required: HashSet<String> = json::strings(&input["required"]).map(String::from).collect();
    for (old, new) in &renamed {
        let (argument, wire_name, is_required) = (new.clone(), old.clone(), required.contains(new));
        tool.parameters.push(Parameter { argument, wire_name, location: Location::Argument, is_required });
        // Under its old name, a value would reach the server unseen by rules and bindings.
        input["properties"][old] = false.into();
    }
    tool.input = Schema::plain(&input);

    let advertised = tool.input.advertised_input();
    // Only the arguments themselves get their old names back, and not a value inside them that has the same schema.
    let recurs = !renamed.is_empty() && input.to_string().contains(r##""$ref":"#""##);
    if recurs || json::members(&advertised["properties"]).any(|(argument, _)| !is_argument_name(argument)) {
        return Err(UnusableTool::ArgumentName);
    }
    // A client sends only the headers that it is shown.
    if Mirrored::all_in(&advertised).ok().as_ref() != Some(&tool.mirrored) {
        spell_out_boolean_properties(&mut input);
        tool.input = Schema::verbatim(&input);
    }
    Ok(tool)
}

/// Clients check the types of these too, and refuse the whole listing over one.
fn drop_malformed_members(tool: &mut Tool) {
    tool.annotations.retain(|key, value| match key.as_str() {
        "title" => value.is_string(),
        "readOnlyHint" | "destructiveHint" | "idempotentHint" | "openWorldHint" => value.is_boolean(),
        _ => true,
    });
    tool.extra.retain(|key, value| match key.as_str() {
        "title" => value.is_string(),
        "_meta" => value.is_object(),
        "icons" => value.as_array().is_some_and(|icons| icons.iter().all(|icon| icon["src"].is_string())),
        _ => true,
    });
}

/// Removes a member. One that is absent is null.
fn take(members: &mut Map<String, Value>, key: &str) -> Value {
    members.shift_remove(key).unwrap_or_default()
}

fn non_empty_text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tools_whose_schemas_would_compile_to_too_much_are_skipped() {
        let tool = |name: &str, schema: Value| {
            JsonText::from(&json!({"name": name, "inputSchema": {"properties": {"a": schema}}}))
        };
        let choices = |count| json!({"enum": Vec::from_iter(0..count)});
        let definitions = [
            tool("huge_pattern", json!({"pattern": "((ab){999}){999}"})),
            tool("heavy_pattern", json!({"pattern": "(?=a)(ab){5000}"})),
            tool("wide", choices(600)),
            tool("first", choices(400)),
            tool("second", choices(400)),
            tool("no_room", choices(400)),
            tool("small", json!({"pattern": "^[a-z]+$"})),
        ];
        let set =
            tool_set(&definitions, "s", NodeLimits { source: 1000, tool: 500, steps: usize::MAX }, SchemaForm::Plain);
        assert_eq!(Vec::from_iter(set.tools().iter().map(|tool| tool.id.as_str())), ["first", "second", "small"]);
        assert!(
            tool_set(&definitions, "s", NodeLimits { source: 1000, tool: 500, steps: 10 }, SchemaForm::Plain)
                .tools()
                .is_empty()
        );
    }
}
