//! Asking a service for its schema, and writing the answer as SDL.

use std::fmt::{self, Display, Formatter};

use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};
use toolgate_core::json::{JsonText, excerpt};
use toolgate_core::settings::ConfigError;
use toolgate_upstream::content::status_line;
use toolgate_upstream::{Effect, Upstream};

use crate::request;
use crate::text::{Text, parser};

const MAX_QUOTED_BYTES: usize = 300;
const MAX_TOKENS_OF_DEFAULT: usize = 10_000;
/// Enough for `[[[T!]!]!]!`.
const WRAPPERS: usize = 7;

/// What each query asks of a type and of its inputs, newest first. A service refuses one with a part that it lacks.
const DIALECTS: [(&str, &str); 3] =
    [("isOneOf specifiedByURL", "(includeDeprecated: true)"), ("", "(includeDeprecated: true)"), ("", "")];

/// Returns the `data` of the first answer that has a schema.
pub async fn fetch(upstream: &Upstream, url: &str) -> Result<Bytes, ConfigError> {
    let mut refusal = String::new();
    for (of_type, of_inputs) in DIALECTS {
        let body = json!({"query": query(of_type, of_inputs), "operationName": "IntrospectionQuery"});
        let request = request::post(url, body.to_string().into_bytes(), Effect::Read);
        let reply = upstream.fetch_masked(request).await.map_err(|error| ConfigError::transient(error.to_string()))?;
        let status = reply.status;
        // A large schema would hold up requests.
        let answer = tokio::task::spawn_blocking(move || schema_in(&reply.body)).await;
        match answer.map_err(|error| ConfigError::new(error.to_string()))? {
            Ok(data) if status.is_success() => return Ok(data),
            Err(Some(errors)) if matches!(status.as_u16(), 200 | 400 | 422) => refusal = errors,
            _ if status.is_success() => return Err(ConfigError::transient("the answer is no GraphQL reply")),
            _ => {
                let message = format!("the server answered {}", status_line(status));
                return Err(ConfigError { is_transient: !matches!(status.as_u16(), 404 | 410), ..message.into() });
            }
        }
    }
    Err(ConfigError::new(format!("the service answered {refusal}; if introspection is off there, give `schema`")))
}

/// Fails with the start of the reply's `errors`, if it has any.
fn schema_in(body: &Bytes) -> Result<Bytes, Option<String>> {
    let members = JsonText::members_in(body).ok_or(None)?;
    let has_schema =
        |data: &&JsonText| data.members().is_some_and(|data| data.get("__schema").is_some_and(JsonText::is_object));
    match members.get("data").filter(has_schema) {
        Some(data) => Ok(data.bytes().clone()),
        None => Err(members.get("errors").map(|errors| excerpt(errors.as_str(), MAX_QUOTED_BYTES).into_owned())),
    }
}

fn query(of_type: &str, of_inputs: &str) -> String {
    let reference = format!("kind name {}{}", "ofType { kind name ".repeat(WRAPPERS), "} ".repeat(WRAPPERS));
    format!(
        "query IntrospectionQuery {{ __schema {{ queryType {{ name }} mutationType {{ name }} \
         directives {{ name locations args{of_inputs} {{ ...Input }} }} \
         types {{ kind name description {of_type} interfaces {{ name }} possibleTypes {{ name }} \
         fields(includeDeprecated: true) {{ name description args{of_inputs} {{ ...Input }} type {{ ...Reference }} }} \
         inputFields{of_inputs} {{ ...Input }} enumValues(includeDeprecated: true) {{ name description }} }} }} }} \
         fragment Input on __InputValue {{ name description defaultValue type {{ ...Reference }} }} \
         fragment Reference on __Type {{ {reference}}}"
    )
}

/// `text` is a whole reply, or its `data`.
pub(crate) fn to_sdl(text: &Text) -> Result<Text, ConfigError> {
    let invalid = |cause: &str| ConfigError::new(format!("{} is no result of an introspection: {cause}", text.name));
    let answer: Answer =
        serde_json::from_str(&text.content).map_err(|error| invalid(&excerpt(&error.to_string(), MAX_QUOTED_BYTES)))?;
    let schema = answer.schema.or_else(|| answer.data?.schema).ok_or_else(|| invalid("it has no `__schema`"))?;
    Ok(Text { name: format!("{} (as SDL)", text.name), content: schema.to_string() })
}

#[derive(Deserialize)]
struct Answer {
    data: Option<Box<Answer>>,
    #[serde(rename = "__schema")]
    schema: Option<Schema>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Schema {
    query_type: Named,
    mutation_type: Option<Named>,
    types: Vec<Type>,
    directives: Option<Vec<Directive>>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
    description: Option<String>,
}

#[derive(Deserialize)]
struct Directive {
    name: String,
    locations: Vec<String>,
    args: Vec<Field>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Kind {
    Scalar,
    Object,
    Interface,
    Union,
    Enum,
    InputObject,
    List,
    NonNull,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Type {
    kind: Kind,
    name: String,
    description: Option<String>,
    is_one_of: Option<bool>,
    #[serde(rename = "specifiedByURL")]
    specified_by: Option<String>,
    interfaces: Option<Vec<Named>>,
    possible_types: Option<Vec<Named>>,
    fields: Option<Vec<Field>>,
    input_fields: Option<Vec<Field>>,
    enum_values: Option<Vec<Named>>,
}

/// A field of an object or of an input, or an argument.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Field {
    name: String,
    description: Option<String>,
    args: Option<Vec<Field>>,
    r#type: Reference,
    default_value: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reference {
    kind: Kind,
    name: Option<String>,
    of_type: Option<Box<Reference>>,
}

impl Display for Schema {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "schema {{ query: {}", self.query_type.name)?;
        if let Some(mutation) = &self.mutation_type {
            write!(out, " mutation: {}", mutation.name)?;
        }
        writeln!(out, " }}")?;
        for directive in self.directives.iter().flatten() {
            // Only those that an operation can use matter. The parser may not know the newest of the other locations.
            let is_in_operation = |location: &&str| {
                matches!(*location, "QUERY" | "MUTATION" | "FIELD" | "VARIABLE_DEFINITION")
                    || location.contains("FRAGMENT")
            };
            let locations = Vec::from_iter(directive.locations.iter().map(String::as_str).filter(is_in_operation));
            if !locations.is_empty() {
                write!(out, "directive @{}", directive.name)?;
                write_list(out, ["(", " ", ")"], &directive.args)?;
                writeln!(out, " on {}", locations.join("|"))?;
            }
        }
        self.types.iter().filter(|own| !own.is_built_in()).try_for_each(|own| writeln!(out, "{own}"))
    }
}

impl Type {
    fn is_built_in(&self) -> bool {
        self.name.starts_with("__") || matches!(&*self.name, "String" | "Int" | "Float" | "Boolean" | "ID")
    }
}

impl Display for Type {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        const BLOCK: [&str; 3] = ["{", " ", "}"];
        write_description(out, self.description.as_deref())?;
        let name = &self.name;
        match self.kind {
            Kind::Scalar | Kind::List | Kind::NonNull => match &self.specified_by {
                Some(url) => write!(out, "scalar {name} @specifiedBy(url: {})", Value::from(url.as_str())),
                None => write!(out, "scalar {name}"),
            },
            Kind::Object | Kind::Interface => {
                write!(out, "{} {name}", if matches!(self.kind, Kind::Object) { "type" } else { "interface" })?;
                write_list(out, [" implements ", "&", ""], self.interfaces.iter().flatten().map(|other| &other.name))?;
                write_list(out, BLOCK, self.fields.iter().flatten())
            }
            Kind::Union => {
                write!(out, "union {name}")?;
                write_list(out, ["=", "|", ""], self.possible_types.iter().flatten().map(|member| &member.name))
            }
            Kind::Enum => {
                write!(out, "enum {name}")?;
                write_list(out, BLOCK, self.enum_values.iter().flatten())
            }
            Kind::InputObject => {
                write!(out, "input {name}{}", if self.is_one_of == Some(true) { " @oneOf" } else { "" })?;
                write_list(out, BLOCK, self.input_fields.iter().flatten())
            }
        }
    }
}

impl Display for Named {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write_description(out, self.description.as_deref())?;
        out.write_str(&self.name)
    }
}

impl Display for Field {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write_description(out, self.description.as_deref())?;
        out.write_str(&self.name)?;
        write_list(out, ["(", " ", ")"], self.args.iter().flatten())?;
        let written_type = self.r#type.to_string();
        match &self.default_value {
            None => write!(out, ":{written_type}"),
            Some(value) if is_literal(value) => write!(out, ":{written_type}={value}"),
            // Some services print a default as JSON. The field may still be left out.
            Some(_) => write!(out, ":{}", written_type.trim_end_matches('!')),
        }
    }
}

impl Display for Reference {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match (self.kind, &self.of_type) {
            (Kind::List, Some(item)) => write!(out, "[{item}]"),
            (Kind::NonNull, Some(inner)) => write!(out, "{inner}!"),
            _ => out.write_str(self.name.as_deref().unwrap_or_default()),
        }
    }
}

fn is_literal(value: &str) -> bool {
    parser(MAX_TOKENS_OF_DEFAULT).parse_ast(format!("input A{{a:A={value}}}"), "").is_ok()
}

/// A JSON string is a GraphQL string too.
fn write_description(out: &mut Formatter<'_>, description: Option<&str>) -> fmt::Result {
    match description {
        None | Some("") => Ok(()),
        Some(text) => write!(out, "{}", Value::from(text)),
    }
}

/// Writes nothing if there are no items.
fn write_list(
    out: &mut Formatter<'_>,
    [start, separator, end]: [&str; 3],
    items: impl IntoIterator<Item = impl Display>,
) -> fmt::Result {
    let mut is_empty = true;
    for item in items {
        write!(out, "{}{item}", if is_empty { start } else { separator })?;
        is_empty = false;
    }
    if is_empty { Ok(()) } else { out.write_str(end) }
}
