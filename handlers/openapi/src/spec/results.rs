//! The fields of an operation's result, which are read from the spec's text only when a model asks for them.

use bytes::Bytes;
use toolgate_core::schema::{OutlineQuery, SchemaPart};
use toolgate_core::settings::{ConfigError, Size};
use url::Url;

use super::media_types::may_be_json;
use crate::document::{DocumentPosition, Documents, Fetch, IndexedDocuments, Located};

pub(crate) struct ResultSchemas {
    pub(super) documents: IndexedDocuments,
    /// Where each operation stands, in the order of the tools.
    pub(super) operations: Vec<DocumentPosition>,
}

/// A caller's request must not make the gateway read a file or a URL.
struct NoFetch;

impl Fetch for NoFetch {
    fn fetch(&mut self, _url: &Url, _limit: Size) -> Result<Bytes, ConfigError> {
        Err(ConfigError::new("it was not loaded with the spec"))
    }
}

impl ResultSchemas {
    pub fn outline(&self, index: usize, query: &OutlineQuery<'_>) -> Option<String> {
        let mut fetch = NoFetch;
        let mut documents = self.documents.reopen(&mut fetch).ok()?;
        let responses = documents.get_followed(self.operations.get(index)?).ok()?.take("responses");
        let mut successes = responses.into_members();
        let has_success = successes.iter().any(|(status, _)| status.starts_with('2'));
        successes.retain(|(status, _)| if has_success { status.starts_with('2') } else { status == "default" });
        let schemas = successes.into_iter().filter_map(|(_, response)| json_schema(&mut documents, response));
        let variants = schemas.map(as_part).collect();
        query.of_variants(variants, &mut |reference, document| {
            let from = DocumentPosition { document, pointer: String::new() };
            let target = documents.resolve(&from, reference).ok()?;
            documents.get(&target).ok().map(as_part)
        })
    }
}

fn json_schema(documents: &mut Documents<'_>, response: Located) -> Option<Located> {
    let mut response = documents.follow(response).ok()?;
    // Swagger 2.0 has one schema for all media types.
    if response.value.get("schema").is_some() {
        return Some(response.take("schema"));
    }
    let mut offered = response.take("content").into_members().into_iter();
    let (_, content) = offered.find(|(media_type, _)| may_be_json(media_type))?;
    Some(documents.follow(content).ok()?.take("schema"))
}

fn as_part(located: Located) -> SchemaPart {
    SchemaPart { schema: located.value, document: located.position.document }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use toolgate_core::budget;

    use super::*;
    use crate::spec::{OutputSchemas, Spec, SpecOptions};

    #[test]
    fn an_outline_takes_fewer_steps_than_one_pass_over_the_spec() {
        let padding = "x".repeat(1000);
        let operation = |n| {
            let content = json!({"application/json": {"schema": {"$ref": format!("#/components/schemas/S{n}")}}});
            json!({"get": {"responses": {"200": {"description": padding, "content": content}}}})
        };
        let paths: Value = (0..500).map(|n| (format!("/p{n}"), operation(n))).collect();
        let schema = |n| json!({"description": padding, "properties": {format!("f{n}"): {}}});
        let schemas: Value = (0..500).map(|n| (format!("S{n}"), schema(n))).collect();
        let mut document = json!({"openapi": "3.1.0", "paths": paths, "components": {"schemas": schemas}});
        let options = SpecOptions {
            url: "https://specs.example/api.json".parse().unwrap(),
            overlays: Vec::new(),
            folder: None,
            outputs: OutputSchemas::Only(Vec::new()),
            keeps_text: true,
            has_digests: false,
            limit: Size::mebibytes(8),
        };
        let results = Spec::load(&options, &mut document).unwrap().results.unwrap();
        let query = OutlineQuery { path: &[], is_shown: &|_, _| true };
        // To read just the paths would take over 60,000.
        let outline = budget::within(10_000, || results.outline(7, &query));
        assert_eq!(outline.ok().flatten().as_deref(), Some("{f7}"));
    }
}
