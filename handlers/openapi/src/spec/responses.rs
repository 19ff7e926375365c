//! What is taken from an operation's responses: the `Accept` header, redirects and headers, and on request an output
//! schema.

use http::{HeaderName, HeaderValue, Method};
use indexmap::IndexSet;
use serde_json::{Value, json};
use toolgate_upstream::media::MediaKind;
use toolgate_upstream::reply_headers::is_shown_if_declared;
use toolgate_upstream::{is_read, media};

use super::media_types::{is_range, may_be_json};
use super::state::LoweringState;
use super::swagger;
use crate::document::{Dialect, Located, SpecError};
use crate::operation::{DeclaredRedirects, DeclaredReplies};
use crate::schema::make_argument;

const NO_CONTENT: &str = "204";
/// Each header of an empty reply is compared with each of them.
const MAX_DECLARED_HEADERS: usize = 64;

#[derive(Clone, Copy)]
pub(super) enum OutputSchema {
    Wanted,
    Omitted,
}

pub(super) struct LoweredResponses {
    pub accept: HeaderValue,
    pub output_schema: Option<Value>,
    pub declared: DeclaredReplies,
}

/// What the successes that were read so far may return.
struct Successes {
    media_types: IndexSet<String>,
    headers: Vec<HeaderName>,
    /// It is `None` if no output schema is wanted, or once it is clear that there can be none.
    output: Option<OutputVariants>,
}

#[derive(Default)]
struct OutputVariants {
    schemas: IndexSet<Value>,
    may_be_empty: bool,
}

/// An error in a response costs at most the output schema, because the call can still be sent.
pub(super) fn lower(
    state: &mut LoweringState<'_>,
    responses: Located,
    method: &Method,
    produces: &Value,
    output_schema: OutputSchema,
) -> LoweredResponses {
    let declared = responses.into_members();
    let redirects = redirects_among(&declared);
    let has_success = declared.iter().any(|(status, _)| status.starts_with('2'));
    let is_success = |status: &str| if has_success { status.starts_with('2') } else { status == "default" };
    let (declared, others): (Vec<_>, Vec<_>) = declared.into_iter().partition(|(status, _)| is_success(status));
    let output = match output_schema {
        // A link to the answer is a success that would fit no schema.
        OutputSchema::Wanted if redirects.temporary && is_read(method) => None,
        OutputSchema::Wanted => Some(OutputVariants::default()),
        OutputSchema::Omitted => None,
    };
    let mut successes = Successes { media_types: IndexSet::new(), headers: Vec::new(), output };
    // They are parsed one at a time, since each may refer to the same large response.
    for (status, response) in declared {
        let parsed = state.documents.budget.parsed();
        let outcome = successes.add(state, &status, response, produces);
        if successes.output.is_none() {
            state.documents.budget.release_to(parsed);
        }
        if let Err(error) = outcome
            && successes.output.is_some()
        {
            successes.output = None;
            state.warn(format!("no output schema: {error}"));
        }
    }
    // These are not followed where they are references, as most operations of a spec share them.
    for (_, response) in &others {
        add_header_names(&mut successes.headers, &response.value);
    }
    LoweredResponses {
        declared: DeclaredReplies { redirects, headers: successes.headers.into() },
        accept: accept_header(&Vec::from_iter(successes.media_types)),
        output_schema: successes.output.and_then(OutputVariants::into_schema),
    }
}

fn redirects_among(responses: &[(String, Located)]) -> DeclaredRedirects {
    let has = |statuses: &[&str]| responses.iter().any(|(status, _)| statuses.contains(&status.as_str()));
    DeclaredRedirects {
        temporary: has(&["302", "303", "307", "3XX", "3xx"]),
        permanent: has(&["301", "308", "3XX", "3xx"]),
    }
}

fn add_header_names(names: &mut Vec<HeaderName>, response: &Value) {
    let Some(headers) = response["headers"].as_object() else { return };
    for name in headers.keys().take(MAX_DECLARED_HEADERS).filter_map(|name| HeaderName::try_from(name).ok()) {
        if names.len() < MAX_DECLARED_HEADERS && !names.contains(&name) && is_shown_if_declared(&name) {
            names.push(name);
        }
    }
}

impl Successes {
    fn add(
        &mut self,
        state: &mut LoweringState<'_>,
        status: &str,
        response: Located,
        produces: &Value,
    ) -> Result<(), SpecError> {
        let mut response = state.documents.follow(response)?;
        add_header_names(&mut self.headers, &response.value);
        if state.dialect == Dialect::Swagger2 && status != NO_CONTENT {
            swagger::upgrade_response(&mut response.value, produces);
        }
        let offered = response.take("content").into_members();
        self.media_types.extend(offered.iter().map(|(media_type, _)| media_type.clone()));
        let Some(output) = &mut self.output else { return Ok(()) };
        if status == NO_CONTENT {
            output.may_be_empty = true;
        } else if let Some((_, content)) = offered.into_iter().find(|(media_type, _)| may_be_json(media_type)) {
            output.schemas.insert(lower_schema(state, content)?);
        } else {
            // A success that is not JSON would fit no schema.
            self.output = None;
        }
        Ok(())
    }
}

fn lower_schema(state: &mut LoweringState<'_>, content: Located) -> Result<Value, SpecError> {
    let original = state.documents.follow(content)?.take("schema");
    let mut schema = state.response_schemas.lower(&mut state.documents, &original)?;
    make_argument(&mut schema, None, state.response_schemas.definitions(), &mut state.documents)?;
    Ok(schema)
}

impl OutputVariants {
    /// A schema that every success fits, unless it would say nothing.
    fn into_schema(self) -> Option<Value> {
        let mut variants = Vec::from_iter(self.schemas);
        if variants.contains(&json!({})) {
            return None;
        }
        let are_objects = variants.iter().all(|variant| variant["type"] == "object");
        // An empty reply is given as `{}`, which only an object's schema admits.
        if self.may_be_empty && !are_objects {
            return None;
        }
        if variants.len() <= 1 {
            variants.pop()
        } else if are_objects {
            Some(json!({"type": "object", "anyOf": variants}))
        } else {
            Some(json!({"anyOf": variants}))
        }
    }
}

/// It names one JSON type if any is offered, since some servers compare the whole header.
fn accept_header(offered: &[String]) -> HeaderValue {
    if offered.iter().any(|media_type| media_type == "application/json") {
        // Copying a static value for each request costs nothing.
        return HeaderValue::from_static("application/json");
    }
    let json_types: Vec<&String> = offered
        .iter()
        .filter(|media_type| media::kind_of(media_type) == MediaKind::Json && !is_range(media_type))
        .collect();
    let plain_json = json_types.iter().find(|media_type| media::essence(media_type) == "application/json");
    let accepted = match plain_json.or(json_types.first()) {
        Some(&media_type) => media_type.clone(),
        None => offered.join(", "),
    };
    match HeaderValue::try_from(accepted) {
        Ok(value) if !value.is_empty() => value,
        _ => HeaderValue::from_static("*/*"),
    }
}
