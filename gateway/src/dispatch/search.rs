//! `listing: search`: a few fixed tools through which a model finds and calls the others.

use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use serde_json::{Value, json};
use toolgate_core::json::{JsonText, excerpt};
use toolgate_core::schema::Schema;
use toolgate_core::{Arguments, Caller, Tool, ToolResult};

use super::Exchange;
use crate::catalogue::search::Synonyms;
use crate::mcp::{Answer, Request, ResultWriter, Revision, RpcError};
use crate::policy::ResolvedTool;
use crate::state::{SEARCH_TOOLS, Server};
use crate::telemetry::Outcome;

const USUAL_LIMIT: u64 = 8;

/// In the order of [`SEARCH_TOOLS`].
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fixed {
    Search,
    Describe,
    CallRead,
    CallWrite,
}

static DEFINITIONS: LazyLock<[Value; 4]> = LazyLock::new(|| {
    let [search, describe, call_read, call_write] = SEARCH_TOOLS;
    let name = json!({"type": "string", "description": format!("The tool's name, as {search} gave it.")});
    let call =
        json!({"name": name, "arguments": {"type": "object", "description": format!("As {describe} describes them.")}});
    let finding = json!({
        "query": {"type": "string", "description": "What you want to do, in a few words: one action and its object."},
        "limit": {"type": "integer", "minimum": 1, "maximum": 50, "default": USUAL_LIMIT},
    });
    let tool = |name: &str, description: String, properties: &Value, required: &str, is_read: bool| {
        let schema =
            json!({"type": "object", "properties": properties, "required": [required], "additionalProperties": false});
        json!({"name": name, "description": description, "inputSchema": schema, "annotations": {"readOnlyHint": is_read, "destructiveHint": !is_read}})
    };
    [
        tool(
            search,
            "Finds this server's tools for a task, best first. Start here, and search once for each step.".into(),
            &finding,
            "query",
            true,
        ),
        tool(
            describe,
            "Gives a tool's whole description and the schema of its arguments.".into(),
            &json!({"name": name}),
            "name",
            true,
        ),
        tool(call_read, format!("Calls a tool that only reads. {search} says which do."), &call, "name", true),
        tool(call_write, "Calls a tool that may change or delete things.".into(), &call, "name", false),
    ]
});
static SCHEMAS: LazyLock<[Schema; 4]> =
    LazyLock::new(|| DEFINITIONS.each_ref().map(|it| Schema::verbatim(&it["inputSchema"])));
/// With commas between them.
pub(super) static LISTING: LazyLock<Bytes> =
    LazyLock::new(|| DEFINITIONS.each_ref().map(Value::to_string).join(",").into());

impl Fixed {
    pub fn named(name: &str) -> Option<Self> {
        let position = SEARCH_TOOLS.iter().position(|own| *own == name)?;
        [Self::Search, Self::Describe, Self::CallRead, Self::CallWrite].get(position).copied()
    }

    /// The error is for the model.
    pub fn validate(self, arguments: &mut Arguments, max_depth: usize) -> Result<(), String> {
        for optional in ["arguments", "limit"]
            .into_iter()
            .filter(|name| arguments.get(name).is_some_and(Value::is_null))
            .collect::<Vec<_>>()
        {
            arguments.remove(optional);
        }
        if let Some(Value::String(text)) = arguments.get("arguments") {
            // If it is not JSON, it stays a string and is refused as one.
            let _ = arguments.set_from_text("arguments", text.clone().into(), max_depth);
        }
        let faults = SCHEMAS[self as usize].faults_in(arguments.as_value());
        faults.map_or(Ok(()), |faults| Err(format!("The arguments are not valid:\n{faults}")))
    }
}

/// Makes `request` the call that it wraps, and returns that tool's name.
fn unwrap(wrapper: Fixed, request: &mut Request, max_depth: usize) -> Result<String, String> {
    let name = request.arguments.as_value()["name"].as_str().unwrap_or_default().to_owned();
    let inner = request.arguments.text("arguments").map(|text| Arguments::parse(&text, max_depth));
    request.arguments = inner.transpose().map_err(|error| error.to_string())?.unwrap_or_default();
    (request.is_wrapped, request.must_only_read) = (true, wrapper == Fixed::CallRead);
    Ok(name)
}

pub(super) fn no_such_tool(name: &str) -> String {
    format!("There is no tool `{}`. Find one with {}.", excerpt(name, 128), SEARCH_TOOLS[0])
}

/// Says nothing of a tool that `caller` does not see.
pub(super) fn refuse_write(server: &Server, caller: Option<&Caller>, name: &str) -> Result<(), String> {
    match shown(server, caller, name).filter(|target| !target.tool.is_read_only()) {
        Some(target) => {
            Err(format!("`{name}` may change things, so nothing was sent. Call it with {}.", way_to_call(target.tool)))
        }
        None => Ok(()),
    }
}

fn shown<'a>(server: &'a Server, caller: Option<&Caller>, name: &'a str) -> Option<ResolvedTool<'a>> {
    server.find(name).map(|(_, target)| target).filter(|target| server.profile.policy.shows(*target, caller).is_ok())
}

fn way_to_call(tool: &Tool) -> &'static str {
    SEARCH_TOOLS[if tool.is_read_only() { Fixed::CallRead } else { Fixed::CallWrite } as usize]
}

/// The best tools among those that `caller` sees (or all, for `None`), as the index of a source and a position in it.
pub async fn find(
    server: &Arc<Server>,
    caller: Option<Option<&Caller>>,
    query: &str,
    limit: usize,
) -> Vec<(usize, usize)> {
    let (mut found, no_synonyms) = (Vec::new(), Synonyms::default());
    let synonyms = server.profile.search.as_ref().map_or(&no_synonyms, |search| &search.synonyms);
    for (index, source) in server.sources.iter().enumerate() {
        let among =
            caller.map_or_else(|| source.view.served(), |caller| server.profile.policy.visible(&source.view, caller));
        let Some(search) = source.view.catalogue.tool_set().index().await else { continue };
        let exact = source.view.find(query.trim()).map(|target| target.position).filter(|it| among.contains(*it));
        let ranked =
            search.search(query, synonyms, &among, limit).into_iter().filter(|(position, _)| Some(*position) != exact);
        found.extend(
            exact
                .map(|position| (position, f32::MAX))
                .into_iter()
                .chain(ranked)
                .map(|(position, score)| (index, position, score)),
        );
    }
    found.sort_by(|a, b| b.2.total_cmp(&a.2));
    found.into_iter().take(limit).map(|(index, position, _)| (index, position)).collect()
}

impl Exchange {
    pub(super) async fn call_fixed(
        &self,
        fixed: Fixed,
        request: &mut Request,
        revision: Revision,
    ) -> Result<Answer, RpcError> {
        let max_depth = self.settings.limits.json_depth;
        let mut checked = fixed.validate(&mut request.arguments, max_depth);
        if checked.is_ok() && matches!(fixed, Fixed::CallRead | Fixed::CallWrite) {
            match unwrap(fixed, request, max_depth) {
                Ok(name) => return self.call_named(Some(name), request, Ok(revision)).await,
                Err(why) => checked = Err(why),
            }
        }
        let mut record = self.record(Some(SEARCH_TOOLS[fixed as usize]));
        record.trace(self.trace_of(request));
        record.note_arguments(&request.arguments);
        let outcome = match (checked, fixed) {
            (Err(faults), _) => Err(faults),
            (Ok(()), Fixed::Search) => Ok(self.search_tools(request.arguments.as_value()).await),
            (Ok(()), _) => Ok(self.describe_tool(request.arguments.as_value(), revision).await),
        };
        record.outcome = outcome
            .as_ref()
            .map_or(Outcome::Invalid, |it| if it.is_error { Outcome::UnknownTool } else { Outcome::Ok });
        Ok(ResultWriter::tool_result(request.id.as_ref(), revision, &outcome.unwrap_or_else(ToolResult::error), false))
    }

    async fn search_tools(&self, arguments: &Value) -> ToolResult {
        let server = self.with_known_tools().await;
        let limit = arguments["limit"].as_f64().map_or(USUAL_LIMIT as usize, |limit| limit as usize);
        let found =
            find(&server, Some(self.caller.as_deref()), arguments["query"].as_str().unwrap_or_default(), limit).await;
        let describe = |(index, position): (usize, usize)| {
            let catalogue = &server.sources[index].view.catalogue;
            let tool = catalogue.tool_set().tools().get(position)?;
            Some(
                json!({"name": catalogue.name(position), "summary": excerpt(tool.summary(), 160), "call_with": way_to_call(tool)}),
            )
        };
        ToolResult::json(&json!({"tools": found.into_iter().filter_map(describe).collect::<Value>()}))
    }

    async fn describe_tool(&self, arguments: &Value, revision: Revision) -> ToolResult {
        let name = arguments["name"].as_str().unwrap_or_default();
        let server = self.with_fresh_tools(Some(name)).await;
        let definition = shown(&server, self.caller.as_deref(), name).and_then(|target| {
            let mut text = target.view.catalogue.definitions([target.position].into_iter(), revision.output_form());
            text.insert_str(text.len() - 1, &format!(r#","call_with":"{}""#, way_to_call(target.tool)));
            JsonText::check(&text.into())
        });
        definition.map_or_else(|| ToolResult::error(no_such_tool(name)), ToolResult::json)
    }
}
