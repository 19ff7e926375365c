//! The definitions of the four tools that `listing: search` lists.

use std::sync::LazyLock;

use serde_json::{Value, json};
use toolgate_core::Tool;
use toolgate_core::schema::Schema;

use crate::catalogue::trim::{PICK_ARGUMENT, pick_schema};
use crate::state::SEARCH_TOOLS;

pub(super) const DEFAULT_LIMIT: usize = 8;
pub(super) const SEARCH: &str = SEARCH_TOOLS[0];
pub(super) const DESCRIBE: &str = SEARCH_TOOLS[1];
pub(super) const CALL_READ: &str = SEARCH_TOOLS[2];
pub(super) const CALL_WRITE: &str = SEARCH_TOOLS[3];
const SEARCH_DESCRIPTION: &str =
    "Finds this server's tools for a task, best first. Start here, and search once for each step.";

/// In the order of [`SEARCH_TOOLS`].
static DEFINITIONS: LazyLock<[Value; 4]> = LazyLock::new(|| {
    let name = json!({"type": "string", "description": format!("The tool's name, as {SEARCH} gave it.")});
    let arguments = json!({"type": "object", "description": format!("As {DESCRIBE} describes them.")});
    let query =
        json!({"type": "string", "description": "What you want to do, in a few words: one action and its object."});
    let limit = json!({"type": "integer", "minimum": 1, "maximum": 50, "default": DEFAULT_LIMIT});
    let schema = |properties: Value, required: &str| json!({"type": "object", "properties": properties, "required": [required], "additionalProperties": false});
    let call_schema = schema(json!({"name": name, "arguments": arguments, PICK_ARGUMENT: pick_schema()}), "name");
    let part = json!({"type": "string", "maxLength": 4096, "description": "Only this part of the arguments' schema, as a cut names it."});
    let field = json!({"type": "string", "maxLength": 1024, "description": "Only the fields inside this one of the result, such as `items.user`."});
    let reads = json!({"readOnlyHint": true, "destructiveHint": false});
    [
        json!({
            "name": SEARCH,
            "description": SEARCH_DESCRIPTION,
            "inputSchema": schema(json!({"query": query, "limit": limit}), "query"),
            "annotations": reads,
        }),
        json!({
            "name": DESCRIBE,
            "description": "Gives a tool's whole description, the schema of its arguments and the fields of its result.",
            "inputSchema": schema(json!({"name": name, "part": part, "result_field": field}), "name"),
            "annotations": reads,
        }),
        json!({
            "name": CALL_READ,
            "description": format!("Calls a tool that only reads. {SEARCH} says which do."),
            "inputSchema": call_schema,
            "annotations": reads,
        }),
        json!({
            "name": CALL_WRITE,
            "description": "Calls a tool that may change or delete things.",
            "inputSchema": call_schema,
            "annotations": {"readOnlyHint": false, "destructiveHint": true},
        }),
    ]
});
pub(super) static SCHEMAS: LazyLock<[Schema; 4]> =
    LazyLock::new(|| DEFINITIONS.each_ref().map(|definition| Schema::verbatim(&definition["inputSchema"])));
pub(super) static PICK_SCHEMA: LazyLock<Schema> = LazyLock::new(|| Schema::verbatim(&pick_schema()));
/// The definitions with commas between them, before and after the end of the first one's description.
static LISTING: LazyLock<(String, String)> = LazyLock::new(|| {
    let mut before = DEFINITIONS.each_ref().map(Value::to_string).join(",");
    let after = before.split_off(before.find(SEARCH_DESCRIPTION).map_or(0, |start| start + SEARCH_DESCRIPTION.len()));
    (before, after)
});

/// The definitions, with commas between them. `overview` must need no escaping in JSON.
pub(super) fn listing(overview: &str) -> String {
    [&LISTING.0, overview, &LISTING.1].concat()
}

pub(super) fn way_to_call(tool: &Tool) -> &'static str {
    if tool.is_read_only() { CALL_READ } else { CALL_WRITE }
}
