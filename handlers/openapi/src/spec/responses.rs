//! What is taken from an operation's responses: the `Accept` header and, on request, an output schema.

use http::HeaderValue;
use indexmap::IndexSet;
use serde_json::{Value, json};
use toolgate_upstream::media;
use toolgate_upstream::media::MediaKind;

use super::lower::Context;
use super::{Located, swagger};

/// What the successes that were read so far may return.
#[derive(Default)]
struct Output {
    variants: IndexSet<Value>,
    may_be_empty: bool,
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
        let (mut offered, mut output) = (IndexSet::new(), wants_output.then(Output::default));
        // One at a time, since each may refer to the same large response.
        for (status, response) in declared {
            let is_no_content = status == "204";
            let added = self.documents.follow(response).and_then(|mut response| {
                if self.is_swagger {
                    swagger::response(&mut response.value, produces, is_no_content);
                }
                let content = response.take("content").into_members();
                offered.extend(content.iter().map(|(media_type, _)| media_type.clone()));
                let json = content.into_iter().find(|(media_type, _)| may_be_json(media_type));
                match (&mut output, json) {
                    (Some(output), _) if is_no_content => output.may_be_empty = true,
                    (Some(output), Some((_, described))) => _ = output.variants.insert(self.output_variant(described)?),
                    _ => output = None,
                }
                Ok(())
            });
            if let Err(why) = added
                && output.take().is_some()
            {
                self.warn(format!("no output schema: {why}"));
            }
        }
        (accept(&Vec::from_iter(offered)), output.and_then(Output::into_schema))
    }

    fn output_variant(&mut self, described: Located) -> Result<Value, String> {
        let schema = self.documents.follow(described)?.take("schema");
        let mut schema = self.responses.lower(&mut self.documents, &schema)?;
        self.responses.make_argument(&mut self.documents, &mut schema, None)?;
        Ok(schema)
    }
}

impl Output {
    /// A schema that every success fits, unless it would say nothing.
    fn into_schema(self) -> Option<Value> {
        let mut variants = Vec::from_iter(self.variants);
        let are_objects = variants.iter().all(|variant| variant["type"] == "object");
        let says_nothing = variants.contains(&json!({}));
        match variants.len() {
            // An empty reply is given as `{}`.
            _ if says_nothing || (self.may_be_empty && !are_objects) => None,
            0 | 1 => variants.pop(),
            _ if are_objects => Some(json!({"type": "object", "anyOf": variants})),
            _ => Some(json!({"anyOf": variants})),
        }
    }
}

pub(super) fn may_be_json(media_type: &str) -> bool {
    media::kind_of(media_type) == MediaKind::Json || media_type == "*/*"
}

/// One JSON type if any is offered, since some servers compare the whole header.
fn accept(offered: &[String]) -> HeaderValue {
    let json = offered.iter().filter(|it| media::kind_of(it) == MediaKind::Json && !it.contains('*'));
    let json = json.min_by_key(|it| (media::essence(it) != "application/json", **it != "application/json"));
    let list = json.map_or_else(|| offered.join(", "), String::clone);
    // Copying a static value for each request costs nothing.
    match list.as_str() {
        "application/json" => HeaderValue::from_static("application/json"),
        list => HeaderValue::try_from(list).ok().filter(|it| !it.is_empty()).unwrap_or(HeaderValue::from_static("*/*")),
    }
}
