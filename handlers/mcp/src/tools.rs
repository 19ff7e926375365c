//! Turning the server's tool definitions into the gateway's tools.

use std::sync::Arc;

use foldhash::HashSet;
use serde_json::{Map, Value, json};
use toolgate_core::json::weight::{NODE_BYTES, NodeLimits};
use toolgate_core::json::{JsonText, excerpt};
use toolgate_core::memory::Reservation;
use toolgate_core::mirror::Mirrored;
use toolgate_core::schema::{Schema, SchemaScale, SchemaTooLarge};
use toolgate_core::{Tool, ToolSet, budget};

use crate::error::McpError;
use crate::nodes::{self, MAX_RESULT_NODES};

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
    Schema(SchemaTooLarge),
    #[error("with it, the server's schemas compile to over {0} nodes, a limit that follows from `limits.spec_size`")]
    NoRoom(usize),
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

/// Builds the tools that can be used, and logs why each of the others cannot.
pub(crate) fn tool_set(definitions: &[JsonText], server: &str, limits: NodeLimits) -> ToolSet {
    let mut names = HashSet::default();
    let mut tools = Vec::new();
    let mut nodes_left = limits.source;
    let mut add = |text: &JsonText| {
        let Ok(definition) = nodes::parse(text.bytes(), MAX_RESULT_NODES) else {
            let start = excerpt(text.as_str(), 100);
            tracing::warn!(server, "skipped the upstream's tool {start}: {}", UnusableTool::TooLarge);
            return;
        };
        let mut scale = SchemaScale::new(None, limits.tool);
        let weighed = match scale.weigh(&definition["inputSchema"]) {
            Ok(nodes) if nodes <= nodes_left => {
                nodes_left -= nodes;
                Ok(())
            }
            Ok(_) => Err(UnusableTool::NoRoom(limits.source)),
            Err(error) => Err(UnusableTool::Schema(error)),
        };
        match weighed.and_then(|()| unique_tool(&definition, &mut names)) {
            Ok(tool) => tools.push(tool),
            Err(error) => tracing::warn!(server, "skipped the upstream's tool {}: {error}", definition["name"]),
        }
    };
    // Once the budget is spent, each further tool is skipped for that reason.
    let _ = budget::within(limits.steps, || definitions.iter().for_each(&mut add));
    ToolSet::new(tools)
}

/// `names` are those of the tools so far.
fn unique_tool(definition: &Value, names: &mut HashSet<String>) -> Result<Tool, UnusableTool> {
    let tool = parse_tool(definition)?;
    let is_new = names.insert(tool.id.clone());
    if is_new { Ok(tool) } else { Err(UnusableTool::Duplicate) }
}

fn parse_tool(definition: &Value) -> Result<Tool, UnusableTool> {
    let mut members = definition.as_object().cloned().unwrap_or_default();
    let name = take(&mut members, "name");
    let description = take(&mut members, "description");
    let mut input = take(&mut members, "inputSchema");
    let mut output = take(&mut members, "outputSchema");
    let annotations = take(&mut members, "annotations");
    let execution = take(&mut members, "execution");

    // Tasks are not relayed.
    if execution["taskSupport"] == "required" {
        return Err(UnusableTool::TaskOnly);
    }
    let name = non_empty_text(&name).ok_or(UnusableTool::Unnamed)?;
    let input_members = input.as_object_mut().ok_or(UnusableTool::InputNotObject)?;
    let input_type = input_members.entry("type").or_insert("object".into());
    if input_type != "object" {
        return Err(UnusableTool::InputNotObject);
    }
    Mirrored::all_in(&input).map_err(|error| UnusableTool::MirrorHeader(error.into()))?;
    spell_out_boolean_properties(&mut input);
    spell_out_boolean_properties(&mut output);

    let mut tool = Tool::new(name, non_empty_text(&description).unwrap_or(name), &input);
    if output.is_object() {
        tool.output = Some(Schema::verbatim(&output));
    }
    tool.annotations = annotations.as_object().cloned().unwrap_or_default();
    tool.extra = members;
    Ok(tool)
}

/// Removes a member. One that is absent is null.
fn take(members: &mut Map<String, Value>, key: &str) -> Value {
    members.shift_remove(key).unwrap_or_default()
}

fn non_empty_text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// Before 2026-07-28, each property's schema is an object, and a client refuses the whole listing over one that is not.
fn spell_out_boolean_properties(schema: &mut Value) {
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
    for property in properties.values_mut() {
        if let Value::Bool(admits_all) = *property {
            *property = if admits_all { json!({}) } else { json!({"not": {}}) };
        }
    }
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
        let set = tool_set(&definitions, "s", NodeLimits { source: 1000, tool: 500, steps: usize::MAX });
        assert_eq!(Vec::from_iter(set.tools().iter().map(|tool| tool.id.as_str())), ["first", "second", "small"]);
        assert!(tool_set(&definitions, "s", NodeLimits { source: 1000, tool: 500, steps: 10 }).tools().is_empty());
    }
}
