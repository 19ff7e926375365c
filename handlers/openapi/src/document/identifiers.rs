//! The names that a document gives its parts with `$id`, `$anchor` and `$self`.

use foldhash::HashMap;
use serde_json::Value;
use toolgate_core::json;
use url::Url;

use super::position::{DocumentPosition, MAX_POINTER_BYTES};

const QUOTED_KEYWORDS: [&str; 4] = ["\"$id\"", "\"$anchor\"", "\"$dynamicAnchor\"", "\"$self\""];

/// A resource is a part that has a URL of its own. Parts are given as JSON Pointers.
#[derive(Default)]
pub(super) struct Identifiers {
    /// The URL of the root and of each resource.
    bases: HashMap<String, Url>,
    resources: HashMap<Url, String>,
    anchors: HashMap<AnchorKey, String>,
}

#[derive(PartialEq, Eq, Hash)]
struct AnchorKey {
    resource: String,
    name: String,
}

impl AnchorKey {
    fn new(resource: &str, name: &str) -> Self {
        Self { resource: resource.to_owned(), name: name.to_owned() }
    }
}

impl Identifiers {
    pub fn of(url: &Url, text: &[u8]) -> Self {
        let mut identifiers = Self::default();
        identifiers.bases.insert(String::new(), url.clone());
        // Few documents have any, and finding them takes a tree of the whole, so the text is searched first.
        if QUOTED_KEYWORDS.iter().any(|keyword| memchr::memmem::find(text, keyword.as_bytes()).is_some())
            && let Ok(root) = serde_json::from_slice(text)
        {
            identifiers.collect(&root, &DocumentPosition::default(), "");
        }
        identifiers
    }

    /// `resource` is the nearest resource around `value`.
    fn collect<'a>(&mut self, value: &Value, position: &'a DocumentPosition, mut resource: &'a str) {
        let pointer = position.pointer.as_str();
        if pointer.len() > MAX_POINTER_BYTES {
            return;
        }
        let mut id = value["$id"].as_str();
        if id.is_none() && pointer.is_empty() {
            id = value["$self"].as_str();
        }
        // Older drafts of JSON Schema write an anchor as an id that is only a fragment.
        let anchor_in_id = id.and_then(|id| id.strip_prefix('#'));
        if let Some(id) = id
            && anchor_in_id.is_none()
            && let Some(base) = self.bases.get(resource)
            && let Ok(mut url) = base.join(id)
        {
            url.set_fragment(None);
            self.resources.entry(url.clone()).or_insert_with(|| pointer.to_owned());
            self.bases.insert(pointer.to_owned(), url);
            resource = pointer;
        }
        let anchors = [value["$anchor"].as_str(), value["$dynamicAnchor"].as_str(), anchor_in_id];
        for anchor in anchors.into_iter().flatten() {
            self.anchors.entry(AnchorKey::new(resource, anchor)).or_insert_with(|| pointer.to_owned());
        }
        let is_container = |value: &Value| value.is_object() || value.is_array();
        for (key, member) in json::members(value).filter(|(_, member)| is_container(member)) {
            self.collect(member, &position.child(key), resource);
        }
        for (index, item) in json::items(value).iter().enumerate().filter(|(_, item)| is_container(item)) {
            self.collect(item, &position.child(&index.to_string()), resource);
        }
    }

    /// The URL that references at `pointer` are relative to.
    pub fn base(&self, mut pointer: &str) -> Option<&Url> {
        if !self.has_resources() {
            return self.bases.get("");
        }
        loop {
            if let Some(base) = self.bases.get(pointer) {
                return Some(base);
            }
            let (parent, _) = pointer.rsplit_once('/')?;
            pointer = parent;
        }
    }

    pub fn resource(&self, url: &Url) -> Option<&str> {
        self.resources.get(url).map(String::as_str)
    }

    pub fn anchor(&self, resource: &str, name: &str) -> Option<&str> {
        self.anchors.get(&AnchorKey::new(resource, name)).map(String::as_str)
    }

    pub fn has_resources(&self) -> bool {
        !self.resources.is_empty()
    }
}
