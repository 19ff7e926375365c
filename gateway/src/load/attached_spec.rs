//! Documents that come with the configuration: inline, or in a ConfigMap.

use std::collections::BTreeMap;

use bytes::Bytes;
use foldhash::HashMap;
use serde_json::{Map, Value};
use toolgate_core::crypto::{digest, hex};
use toolgate_core::settings::{ConfigError, WordOr};
use toolgate_openapi::{ATTACHED_SCHEME, INLINE_NAME};
use url::Url;

/// The URLs depend only on the content, so servers with the same spec share it.
pub struct AttachedSpec {
    pub url: Url,
    /// The spec, and each document that it may refer to.
    pub documents: HashMap<Url, Bytes>,
}

impl AttachedSpec {
    pub fn inline(content: &WordOr<String, Map<String, Value>>) -> Result<Self, ConfigError> {
        let text = match content {
            WordOr::Word(text) => text.clone(),
            WordOr::Other(mapping) => serde_json::to_string(mapping).map_err(|error| error.to_string())?,
        };
        Self::new(&BTreeMap::from([(INLINE_NAME.to_owned(), text.into())]), INLINE_NAME)
    }

    pub fn new(data: &BTreeMap<String, Bytes>, spec_key: &str) -> Result<Self, ConfigError> {
        let parts: Vec<&[u8]> = data.iter().flat_map(|(key, content)| [key.as_bytes(), content]).collect();
        let version = hex(&digest(&parts)[..16]);
        let url_of = |key: &str| Url::parse(&format!("{ATTACHED_SCHEME}://{version}/{key}"));
        Ok(Self {
            url: url_of(spec_key).map_err(|error| ConfigError::new(error.to_string()))?,
            documents: data.iter().filter_map(|(key, content)| Some((url_of(key).ok()?, content.clone()))).collect(),
        })
    }
}
