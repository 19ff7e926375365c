//! The fields of an operation's result, which are read from the spec's text only when a model asks for them.

use bytes::Bytes;
use toolgate_core::schema::{OutlineQuery, SchemaPart};
use toolgate_core::settings::{ConfigError, Size};
use url::Url;

use super::media_types::may_be_json;
use crate::document::{DocumentPosition, Documents, Fetch, Located};

pub(crate) struct ResultSchemas {
    pub(super) texts: Vec<(Url, Bytes)>,
    /// Where each operation stands, in the order of the tools.
    pub(super) operations: Vec<DocumentPosition>,
    pub(super) limit: Size,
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
        let mut documents = Documents::new(&mut fetch, &[], self.limit);
        for (url, text) in &self.texts {
            documents.add(url, text.clone());
        }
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
