//! What is taken from an operation's responses: the `Accept` header and, on request, an output schema.

use http::HeaderValue;
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::lower::Context;
use super::{Located, swagger};
use crate::upstream::media::{self, MediaKind};

/// A declared success.
struct Success {
    is_no_content: bool,
    content: Vec<(String, Located)>,
}

impl Context<'_> {
    /// A fault in a response costs at most the output schema: the call can still be sent.
    pub fn responses(
        &mut self,
        responses: Located,
        produces: &Value,
        wants_output: bool,
    ) -> (HeaderValue, Option<Value>) {
        let mut declared = responses.into_members();
        let has_success = declared.iter().any(|(status, _)| status.starts_with('2'));
        declared.retain(|(status, _)| if has_success { status.starts_with('2') } else { status == "default" });
        let read = |(status, response): (String, Located)| {
            let mut response = self.documents.follow(response)?;
            if self.is_swagger {
                swagger::response(&mut response.value, produces, status == "204");
            }
            Ok(Success { is_no_content: status == "204", content: response.take("content").into_members() })
        };
        let successes: Result<Vec<Success>, String> = declared.into_iter().map(read).collect();
        let accept = accept(successes.as_deref().unwrap_or_default());
        let output = wants_output.then(|| successes.and_then(|successes| self.output(successes)));
        (
            accept,
            output.and_then(|output| output.inspect_err(|why| self.warn(format!("no output schema: {why}"))).ok()?),
        )
    }

    /// A schema that every success fits; `None` if some success is not JSON.
    fn output(&mut self, successes: Vec<Success>) -> Result<Option<Value>, String> {
        let (mut variants, mut may_be_empty) = (IndexSet::new(), false);
        for Success { is_no_content, content } in successes {
            let is_json = |media_type: &str| media::kind_of(media_type) == MediaKind::Json || media_type == "*/*";
            let Some((_, described)) =
                content.into_iter().find(|(media_type, _)| is_json(media_type) && !is_no_content)
            else {
                may_be_empty = true;
                if is_no_content { continue } else { return Ok(None) }
            };
            let schema = self.documents.follow(described)?.take("schema");
            let mut schema = self.responses.lower(&mut self.documents, &schema)?;
            self.responses.make_argument(&mut self.documents, &mut schema, None)?;
            variants.insert(schema);
        }
        let mut variants = Vec::from_iter(variants);
        let are_objects = variants.iter().all(|variant| variant["type"] == "object");
        let says_nothing = variants.iter().any(|variant| *variant == json!({}));
        Ok(match variants.len() {
            // An empty reply is given as `{}`.
            _ if says_nothing || (may_be_empty && !are_objects) => None,
            0 | 1 => variants.pop(),
            _ if are_objects => Some(json!({"type": "object", "anyOf": variants})),
            _ => Some(json!({"anyOf": variants})),
        })
    }
}

/// One JSON type if any is offered, since some servers compare the whole header.
fn accept(successes: &[Success]) -> HeaderValue {
    let content = successes.iter().flat_map(|success| &success.content);
    let offered = Vec::from_iter(content.map(|(media_type, _)| media_type.as_str()).collect::<IndexSet<_>>());
    let json = offered.iter().filter(|it| media::kind_of(it) == MediaKind::Json && !it.contains('*'));
    let json = json.min_by_key(|it| (media::essence(it) != "application/json", **it != "application/json"));
    let list = json.map_or_else(|| offered.join(", "), |json| (*json).to_owned());
    // Copying a static value for each request costs nothing.
    match list.as_str() {
        "application/json" => HeaderValue::from_static("application/json"),
        list => HeaderValue::try_from(list).ok().filter(|it| !it.is_empty()).unwrap_or(HeaderValue::from_static("*/*")),
    }
}
