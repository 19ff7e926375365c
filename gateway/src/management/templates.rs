//! The templates that tenants can be made from, described for a form.

use http::Method;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::context::Context;
use super::operation::{Answer, Operation, Outcome};
use super::paging::{Paging, Unfiltered};

pub fn operations() -> Vec<Operation> {
    let summary = "List the templates, with the values that each takes";
    vec![Operation::new(Method::GET, "/api/templates", "listTemplates", summary, list)]
}

#[derive(Serialize, JsonSchema)]
struct Template {
    name: String,
    /// Whether its tenants accept API keys.
    takes_keys: bool,
    #[schemars(with = "Vec<serde_json::Map<String, Value>>")]
    /// Each has `name`, `type`, `required`, `default`, `hosts` and `description`.
    values: Value,
}

#[derive(Serialize, JsonSchema)]
struct Templates {
    templates: Vec<Template>,
    /// The cursor of the next page.
    next: Option<String>,
}

async fn list(context: Context, query: Unfiltered, (): ()) -> Outcome<Templates> {
    let paging = Paging::new(&query.cursor, query.limit)?;
    let all = context.snapshot.settings.templates.iter();
    let mut listed: Vec<_> = all.filter(|(name, _)| name.as_str() > paging.page().after).collect();
    listed.sort_by_key(|(name, _)| *name);
    let next = paging.cut(&mut listed, |(name, _)| (*name).clone());
    let templates = listed.into_iter().map(|(name, template)| Template {
        name: name.clone(),
        takes_keys: template.example().is_ok_and(|server| server.takes_api_keys()),
        values: template.describe(),
    });
    Ok(Answer::ok(Templates { templates: templates.collect(), next }))
}
