//! The names that a document gives its parts with `$id`, `$anchor` and `$self`.

use bytes::Bytes;
use foldhash::HashMap;
use toolgate_core::json::weight;
use url::Url;

use super::budget::SpecBudget;
use super::error::SpecError;
use super::position::{DocumentPosition, MAX_POINTER_BYTES};
use super::raw::{MAX_POINTER_DEPTH, split};

const QUOTED_KEYWORDS: [&str; 4] = ["\"$id\"", "\"$anchor\"", "\"$dynamicAnchor\"", "\"$self\""];

/// Few parts have any, so a part's text is searched before it is opened.
fn may_have_identifiers(text: &[u8]) -> bool {
    let has_keyword_at =
        |start: usize| QUOTED_KEYWORDS.iter().any(|quoted| text[start..].starts_with(quoted.as_bytes()));
    matches!(text.first(), Some(b'{' | b'[')) && memchr::memmem::find_iter(text, b"\"$").any(has_keyword_at)
}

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
    /// Some are missing if the spec runs out of its budget, and so fails.
    pub fn of(url: &Url, text: &Bytes, budget: &mut SpecBudget) -> Self {
        let mut identifiers = Self::default();
        identifiers.bases.insert(String::new(), url.clone());
        if may_have_identifiers(text) {
            let _ = identifiers.collect(text, &DocumentPosition::default(), "", 0, budget);
        }
        identifiers
    }

    /// `resource` is the nearest resource around `text`, and `held` the weight of the containers around it.
    fn collect<'a>(
        &mut self,
        text: &Bytes,
        position: &'a DocumentPosition,
        mut resource: &'a str,
        held: usize,
        budget: &mut SpecBudget,
    ) -> Result<(), SpecError> {
        let pointer = position.pointer.as_str();
        if pointer.len() > MAX_POINTER_BYTES || pointer.matches('/').count() > MAX_POINTER_DEPTH + 1 {
            return Ok(());
        }
        let members = split(text, budget);
        let held = held + members.len() / 2;
        budget.check_nodes(held)?;
        let string = |key: &str| serde_json::from_slice::<String>(members.get(key)?).ok();
        let mut id = string("$id");
        if id.is_none() && pointer.is_empty() {
            id = string("$self");
        }
        // Older drafts of JSON Schema write an anchor as an id that is only a fragment.
        let anchor_in_id = id.as_ref().and_then(|id| id.strip_prefix('#')).map(str::to_owned);
        if let Some(id) = &id
            && anchor_in_id.is_none()
            && let Some(base) = self.bases.get(resource)
        {
            let bytes = base.as_str().len() + id.len();
            budget.keep(2 * weight::of_bytes(bytes + pointer.len()))?;
            if let Ok(mut url) = base.join(id) {
                url.set_fragment(None);
                self.resources.entry(url.clone()).or_insert_with(|| pointer.to_owned());
                self.bases.insert(pointer.to_owned(), url);
                resource = pointer;
            }
        }
        for anchor in [string("$anchor"), string("$dynamicAnchor"), anchor_in_id].into_iter().flatten() {
            budget.keep(weight::of_bytes(resource.len() + anchor.len() + pointer.len()))?;
            self.anchors.entry(AnchorKey::new(resource, &anchor)).or_insert_with(|| pointer.to_owned());
        }
        for (key, member) in &members {
            if may_have_identifiers(member) {
                self.collect(member, &position.child(key), resource, held, budget)?;
            }
        }
        Ok(())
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
