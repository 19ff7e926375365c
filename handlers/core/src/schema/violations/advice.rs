//! What a model needs besides a violation to correct its arguments. The schema that it was shown may have been cut.

use indexmap::IndexSet;
use serde_json::Value;

use super::describe::{field_list, readable_path, with_key};
use super::violation::{Problem, Violation};
use crate::json::{self, Node, PathStep};
use crate::schema::facets::{WholeSchema, writable_fields};

/// Sentences about `violation`, which was found in `arguments`.
pub fn advice_on(violation: &Violation<'_>, arguments: Node<'_>, whole: WholeSchema<'_>) -> Vec<String> {
    let mut steps = arguments.path_to(violation.value);
    let path = readable_path(violation.value, arguments);
    let mut advice = Vec::new();
    match &violation.problem {
        Problem::MissingProperty { name, schema } => {
            advice.extend(fields_at(&steps, &path, Some(schema), whole));
            steps.push(PathStep::Key(name.into()));
            advice.extend(fields_at(&steps, &with_key(&path, name), None, whole));
        }
        // The violation itself lists the arguments.
        Problem::UnknownProperty { key, schema } if steps.is_empty() => {
            advice.extend(where_it_belongs(&key.as_str().unwrap_or_default(), schema, whole));
        }
        Problem::UnknownProperty { schema, .. } if schema["additionalProperties"] == false => {
            advice.extend(listed(&path, writable_fields(schema).collect()));
        }
        Problem::UnknownProperty { schema, .. } => advice.extend(fields_at(&steps, &path, Some(schema), whole)),
        _ if violation.value.is_null() || violation.value.is_str("") => {
            if let Some(PathStep::Key(name)) = steps.pop()
                && !whole.facets_at(&steps).into_iter().any(|facet| requires(facet, &name))
            {
                let blank = String::from_utf8_lossy(violation.value.text());
                advice.push(format!(
                    "`{path}` cannot be {blank}: give it a value, or leave it out if you mean not to set it."
                ));
            }
        }
        _ => {}
    }
    advice
}

/// Lists the fields of the object at `steps`. In a union, those of the `closest` variant come first.
fn fields_at(steps: &[PathStep<'_>], path: &str, closest: Option<&Value>, whole: WholeSchema<'_>) -> Option<String> {
    let facets = whole.facets_at(steps);
    listed(path, closest.into_iter().chain(facets).flat_map(writable_fields).collect())
}

fn listed(path: &str, names: IndexSet<&str>) -> Option<String> {
    if names.is_empty() { None } else { Some(format!("{}.", field_list(path, &Vec::from_iter(names)))) }
}

/// For a field that was given beside the argument that declares it, which is mostly `body`.
fn where_it_belongs<'a>(name: &str, arguments: &'a Value, whole: WholeSchema<'a>) -> Option<String> {
    let declares = |schema| whole.facets(&[schema]).into_iter().flat_map(writable_fields).any(|field| field == name);
    let body = arguments["properties"].get("body");
    let owner = if body.is_some_and(declares) {
        "body"
    } else {
        json::members(&arguments["properties"]).find(|(_, schema)| declares(schema))?.0
    };
    Some(format!("`{}` belongs inside `{owner}`, as `{}`.", with_key("", name), with_key(owner, name)))
}

fn requires(schema: &Value, name: &str) -> bool {
    json::strings(&schema["required"]).any(|required| required == name)
}
