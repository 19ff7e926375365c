//! The names that a document gives its parts with `$id`, `$anchor` and `$self`.

use foldhash::HashMap;
use serde_json::Value;
use toolgate_core::json;
use url::Url;

use super::place::{LONGEST_POINTER, Place};

/// Parts are given as JSON Pointers.
#[derive(Default)]
pub(super) struct Identifiers {
    bases: HashMap<String, Url>,
    resources: HashMap<Url, String>,
    /// By the resource that they are in, and their name.
    anchors: HashMap<(String, String), String>,
}

impl Identifiers {
    pub fn of(url: &Url, text: &[u8]) -> Self {
        let mut identifiers = Self::default();
        identifiers.bases.insert(String::new(), url.clone());
        // Few documents have any, and finding them takes a tree of the whole.
        let keywords = ["\"$id\"", "\"$anchor\"", "\"$dynamicAnchor\"", "\"$self\""];
        if keywords.iter().any(|keyword| memchr::memmem::find(text, keyword.as_bytes()).is_some())
            && let Ok(root) = serde_json::from_slice(text)
        {
            identifiers.collect(&root, &Place::default(), "");
        }
        identifiers
    }

    fn collect(&mut self, value: &Value, place: &Place, resource: &str) {
        let own = place.pointer.as_str();
        if own.len() > LONGEST_POINTER {
            return;
        }
        let id = value["$id"].as_str().or(value["$self"].as_str().filter(|_| own.is_empty()));
        let named = id.filter(|id| !id.starts_with('#')).and_then(|id| self.bases.get(resource)?.join(id).ok());
        let resource = if named.is_some() { own } else { resource };
        if let Some(mut url) = named {
            url.set_fragment(None);
            self.resources.entry(url.clone()).or_insert_with(|| own.to_owned());
            self.bases.insert(own.to_owned(), url);
        }
        let anchors =
            [value["$anchor"].as_str(), value["$dynamicAnchor"].as_str(), id.and_then(|id| id.strip_prefix('#'))];
        for anchor in anchors.into_iter().flatten() {
            self.anchors.entry((resource.to_owned(), anchor.to_owned())).or_insert_with(|| own.to_owned());
        }
        let is_container = |value: &Value| value.is_object() || value.is_array();
        for (key, member) in json::members(value).filter(|(_, member)| is_container(member)) {
            self.collect(member, &place.child(key), resource);
        }
        for (index, item) in json::items(value).iter().enumerate().filter(|(_, item)| is_container(item)) {
            self.collect(item, &place.child(&index.to_string()), resource);
        }
    }

    /// The URL that references at `pointer` are relative to.
    pub fn base(&self, pointer: &str) -> Option<&Url> {
        if self.resources.is_empty() {
            return self.bases.get("");
        }
        let ends = [pointer.len()].into_iter().chain(pointer.rmatch_indices('/').map(|(end, _)| end));
        ends.into_iter().find_map(|end| self.bases.get(&pointer[..end]))
    }

    pub fn resource(&self, url: &Url) -> Option<&str> {
        self.resources.get(url).map(String::as_str)
    }

    pub fn anchor(&self, resource: &str, name: &str) -> Option<&str> {
        self.anchors.get(&(resource.to_owned(), name.to_owned())).map(String::as_str)
    }

    pub fn is_empty(&self) -> bool {
        self.resources.is_empty()
    }
}
