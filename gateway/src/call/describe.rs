//! `describe_tool`: a tool's definition, the parts of its schema that were cut, and the fields of its result.

use serde_json::{Value, json};
use toolgate_core::json::{Node, excerpt};
use toolgate_core::schema::OutlineQuery;
use toolgate_core::tool::OutputForm;
use toolgate_core::{Arguments, Caller, ToolResult, apps, budget};

use super::context::CallContext;
use super::error::{Absence, CallError, Via};
use super::filter::may_read_app;
use super::search_tools::{DESCRIBE, way_to_call};
use crate::catalogue::CuratedTool;
use crate::catalogue::trim::{FieldPath, PICK_ARGUMENT};
use crate::limits::{POOL_STEPS, PoolError};
use crate::state::{Server, Source};

/// Past this, a tool is described without the fields of its result.
const STEPS_TO_OUTLINE: usize = POOL_STEPS / 2;
const MAX_QUOTED_BYTES: usize = 200;

struct Question {
    name: String,
    part: Option<String>,
    result_field: Option<String>,
    form: OutputForm,
}

pub(super) async fn describe_tool(
    context: &CallContext,
    arguments: &Arguments,
    form: OutputForm,
) -> Result<ToolResult, CallError> {
    let text = |name| arguments.node(name).and_then(Node::as_str).filter(|text| !text.is_empty()).map(String::from);
    let question = Question {
        name: text("name").unwrap_or_default(),
        part: text("part"),
        result_field: text("result_field"),
        form,
    };
    let server = context.server_for_tool(&question.name).await;
    let found = server.find(&question.name).filter(|(_, found)| found.tool.is_for_model());
    if found.is_none_or(|(_, tool)| server.check_visible(tool, context.caller()).is_err()) {
        return Err(question.no_such_tool());
    }
    let caller = context.caller.clone();
    let job = move || question.answer(&server, caller.as_deref());
    context.run_in_pool(job).await?
}

impl Question {
    fn no_such_tool(&self) -> CallError {
        CallError::NoSuchTool { name: self.name.clone(), via: Via::SearchTool, cause: Absence::Unknown }
    }

    fn answer(&self, server: &Server, caller: Option<&Caller>) -> Result<ToolResult, CallError> {
        let (source, found) = server.find(&self.name).ok_or_else(|| self.no_such_tool())?;
        let tool = found.tool;
        if self.part.is_some() || self.result_field.is_some() {
            return Ok(ToolResult::json(&self.details(source, tool)?));
        }
        let definition = found.view.catalogue.definitions([found.position].into_iter(), self.form);
        let mut described: Value = serde_json::from_str(&definition).map_err(|_| PoolError::Failed)?;
        if !may_read_app(server, caller, tool) {
            apps::remove_links(&mut described);
        }
        described["call_with"] = way_to_call(tool).into();
        if let Some(schema) = tool.input.input_with_cuts_marked() {
            described["inputSchema"] = schema;
            described["cuts"] = format!("Where a `$comment` names a part, call {DESCRIBE} with that as `part`.").into();
        }
        if let Some(fields) = outline(source, tool, &[]) {
            described["result_fields"] = fields.into();
            described["tip"] =
                format!("Name the fields that you need in `{PICK_ARGUMENT}`, for a short result.").into();
        }
        Ok(ToolResult::json(&described))
    }

    fn details(&self, source: &Source, tool: &CuratedTool) -> Result<Value, CallError> {
        let lacks = |what: &str, path: &str| {
            let path = excerpt(path, MAX_QUOTED_BYTES);
            CallError::RefusedArguments(format!(
                "{what} `{path}`. Call {DESCRIBE} with only `name` to see what there is."
            ))
        };
        let mut details = json!({"name": self.name});
        if let Some(part) = &self.part {
            details["schema"] = tool.input.input_part(part).ok_or_else(|| lacks("The schema has no part", part))?;
        }
        if let Some(field) = &self.result_field {
            let fields = FieldPath::parse(field).ok().and_then(|path| outline(source, tool, path.keys()));
            details["result_fields"] = fields.ok_or_else(|| lacks("No fields are known inside", field))?.into();
        }
        Ok(details)
    }
}

/// The fields inside the one at `path` of a result, without those that the operator hides.
fn outline(source: &Source, tool: &CuratedTool, path: &[String]) -> Option<String> {
    // Trimming takes the output schema from the curated tool.
    let original = source.tools.as_ref()?.tools().get(tool.index)?;
    if original.output.is_none() && !source.shows_unreviewed_text() {
        return None;
    }
    let shown = tool.shown_of_schema(original);
    let query = OutlineQuery { path, is_shown: &|path, kind| shown.as_ref().is_none_or(|it| it.shows(path, kind)) };
    budget::within(STEPS_TO_OUTLINE, || source.handler.outline_result(original, &query)).ok()?
}
