//! The documents of one spec, and references between them.

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use toolgate_core::json;
use toolgate_core::json::{excerpt, weight, yaml};
use toolgate_core::settings::{ConfigError, Size};
use url::Url;

use super::budget::SpecBudget;
use super::error::{MAX_QUOTED_BYTES, SpecError};
use super::fetch::{Fetch, check_allowed, display_name};
use super::identifiers::Identifiers;
use super::position::{DocumentPosition, Located, MAX_POINTER_BYTES};
use super::raw::RawJson;

const MAX_DOCUMENTS: usize = 20_000;
/// A chain of references that is longer than this is taken to be a cycle.
const MAX_REFERENCE_HOPS: usize = 64;
const MAX_PART_SIZE: Size = Size::mebibytes(8);
const STEPS_PER_LOOKUP: usize = 8;

#[derive(Clone)]
struct Document {
    url: Arc<Url>,
    json: RawJson,
    identifiers: Arc<Identifiers>,
}

/// The documents of a loaded spec, kept so that a few parts can be read later at the cost of those parts.
pub(crate) struct IndexedDocuments {
    loaded: Vec<Document>,
    by_url: Arc<HashMap<Url, Result<usize, SpecError>>>,
    with_resources: Vec<usize>,
    limit: Size,
}

impl IndexedDocuments {
    /// Nothing is fetched in this reading.
    pub fn reopen<'a>(&self, fetch: &'a mut dyn Fetch) -> Result<Documents<'a>, SpecError> {
        let mut documents = Documents::new(fetch, &[], self.limit);
        documents.budget.spend(STEPS_PER_LOOKUP * self.loaded.len())?;
        Ok(Documents {
            loaded: self.loaded.clone(),
            by_url: self.by_url.clone(),
            with_resources: self.with_resources.clone(),
            may_fetch: false,
            ..documents
        })
    }
}

pub(crate) struct Documents<'a> {
    fetch: &'a mut dyn Fetch,
    /// Where a local spec's references may lead.
    folders: Vec<PathBuf>,
    /// The first is the spec itself.
    loaded: Vec<Document>,
    /// Failures are kept too, so that no URL is fetched twice.
    by_url: Arc<HashMap<Url, Result<usize, SpecError>>>,
    /// The documents that have an `$id` or a `$self`.
    with_resources: Vec<usize>,
    /// In a second reading, no further document is fetched.
    may_fetch: bool,
    pub budget: SpecBudget,
    pub warnings: Vec<String>,
}

impl<'a> Documents<'a> {
    pub fn new(fetch: &'a mut dyn Fetch, folders: &[PathBuf], limit: Size) -> Self {
        Self {
            fetch,
            folders: folders.iter().filter_map(|folder| folder.canonicalize().ok()).collect(),
            loaded: Vec::new(),
            by_url: Arc::default(),
            with_resources: Vec::new(),
            may_fetch: true,
            budget: SpecBudget::new(limit),
            warnings: Vec::new(),
        }
    }

    /// Fetches a document as JSON text, which counts towards the limit.
    pub fn read(&mut self, url: &Url) -> Result<Bytes, ConfigError> {
        let limit = self.budget.limit();
        let bytes = self.fetch.fetch(url, limit)?;
        self.budget.count_fetched(bytes.len())?;
        let name = display_name(url);
        let mut warnings = Vec::new();
        let text = yaml::to_json(&bytes, limit.0, &mut warnings)
            .map_err(|error| ConfigError::new(format!("{name}: {error}")))?;
        self.warnings.extend(warnings.into_iter().map(|warning| format!("{name}: {warning}")));
        // YAML's aliases can make the JSON far larger than the file. What is over twice its size counts too.
        self.budget.count_fetched(text.len().saturating_sub(2 * bytes.len()))?;
        Ok(text)
    }

    /// Returns the document's number. The spec itself must be added first.
    pub fn add(&mut self, url: &Url, text: Bytes) -> usize {
        let document = self.loaded.len();
        let identifiers = Identifiers::of(url, &text, &mut self.budget);
        if identifiers.has_resources() {
            self.with_resources.push(document);
        }
        self.loaded.push(Document {
            url: url.clone().into(),
            json: RawJson::new(text),
            identifiers: identifiers.into(),
        });
        Arc::make_mut(&mut self.by_url).insert(url.clone(), Ok(document));
        document
    }

    pub fn indexed(&mut self) -> IndexedDocuments {
        let limit = self.budget.limit();
        // An index that has no room is left incomplete, and does not fail the spec.
        let mut budget = SpecBudget::new(limit);
        let index = |document: &mut Document| Document {
            url: document.url.clone(),
            json: document.json.indexed(&mut budget),
            identifiers: document.identifiers.clone(),
        };
        let loaded = self.loaded.iter_mut().map(index).collect();
        IndexedDocuments { loaded, by_url: self.by_url.clone(), with_resources: self.with_resources.clone(), limit }
    }

    /// What follows has a budget of its own, and reads only the documents that are loaded.
    pub fn start_second_reading(&mut self) {
        self.may_fetch = false;
        self.budget = SpecBudget::new(self.budget.limit());
    }

    pub fn url(&self, document: usize) -> &Url {
        &self.loaded[document].url
    }

    pub fn spec_url(&self) -> &Url {
        self.url(0)
    }

    /// The number of the document at `url`, which is loaded if it is new.
    fn open(&mut self, url: &Url) -> Result<usize, SpecError> {
        if let Some(known) = self.by_url.get(url) {
            return known.clone();
        }
        if !self.may_fetch {
            return Err(SpecError::new("its document is not loaded"));
        }
        self.budget.keep(4 * weight::of_bytes(url.as_str().len()))?;
        let outcome = self.load_referenced(url);
        Arc::make_mut(&mut self.by_url).insert(url.clone(), outcome.clone());
        outcome
    }

    fn load_referenced(&mut self, url: &Url) -> Result<usize, SpecError> {
        if self.by_url.len() >= MAX_DOCUMENTS {
            let error = ConfigError::new(format!("the spec refers to more than {MAX_DOCUMENTS} files"));
            return Err(self.budget.abort(error));
        }
        self.budget.check_not_aborted().map_err(|error| SpecError::new(error.message))?;
        check_allowed(url, self.spec_url(), &self.folders)?;
        match self.read(url) {
            Ok(text) => Ok(self.add(url, text)),
            // Dropping tools because of a transient failure would look like a change of the spec.
            Err(error) if error.is_transient => Err(self.budget.abort(error)),
            Err(error) => Err(SpecError::new(error.message)),
        }
    }

    /// Where `reference` leads when it is written at `from`.
    pub fn resolve(&mut self, from: &DocumentPosition, reference: &str) -> Result<DocumentPosition, SpecError> {
        self.find_target(from, reference)
            .map_err(|error| error.about(format!("the reference `{}` fails", excerpt(reference, MAX_QUOTED_BYTES))))
    }

    fn find_target(&mut self, from: &DocumentPosition, reference: &str) -> Result<DocumentPosition, SpecError> {
        let base = self.loaded[from.document].identifiers.base(&from.pointer).map_or(0, |url| url.as_str().len());
        // The URL is looked up in each document that has resources.
        self.budget.spend((1 + self.with_resources.len()) * (STEPS_PER_LOOKUP + (base + reference.len()) / 8))?;
        let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        // JSON Schema reads a reference relative to the nearest `$id`, so that is tried first. But many specs have ids
        // and still mean their references to be relative to the file.
        if let Some(resource) = self.find_resource(from, address)
            && let Some(target) = self.find_fragment(&resource, &fragment)
        {
            return Ok(target);
        }
        let document = if address.is_empty() {
            from.document
        } else {
            let url = self.url(from.document).join(address).map_err(|error| SpecError::new(error.to_string()))?;
            self.open(&url)?
        };
        let root = DocumentPosition { document, pointer: String::new() };
        self.find_fragment(&root, &fragment).ok_or_else(|| SpecError::new("nothing is there"))
    }

    /// The part whose `$id` or `$self` is `address`, when that is written at `from`.
    fn find_resource(&self, from: &DocumentPosition, address: &str) -> Option<DocumentPosition> {
        if self.with_resources.is_empty() {
            return None;
        }
        let base = self.loaded[from.document].identifiers.base(&from.pointer)?;
        let url = if address.is_empty() { base.clone() } else { base.join(address).ok()? };
        for &document in std::iter::once(&from.document).chain(&self.with_resources) {
            if let Some(pointer) = self.loaded[document].identifiers.resource(&url) {
                return Some(DocumentPosition { document, pointer: pointer.to_owned() });
            }
        }
        None
    }

    /// `fragment` is a JSON Pointer into `resource`, or the name of an anchor in it.
    fn find_fragment(&mut self, resource: &DocumentPosition, fragment: &str) -> Option<DocumentPosition> {
        let pointer = if fragment.is_empty() || fragment.starts_with('/') {
            format!("{}{fragment}", resource.pointer)
        } else {
            self.loaded[resource.document].identifiers.anchor(&resource.pointer, fragment)?.to_owned()
        };
        let target = DocumentPosition { document: resource.document, pointer };
        if target.pointer.len() > MAX_POINTER_BYTES || self.text_at(&target).is_none() {
            return None;
        }
        Some(target)
    }

    fn text_at(&mut self, position: &DocumentPosition) -> Option<Bytes> {
        self.loaded[position.document].json.text_at(&position.pointer, &mut self.budget)
    }

    /// Fails now if parsing all of `parts` would fail in the end.
    pub fn check_room_for<'p>(&mut self, parts: impl Iterator<Item = &'p DocumentPosition>) -> Result<(), SpecError> {
        let sizes = parts.filter_map(|position| self.text_at(position)).map(|text| text.len());
        let bytes = sizes.fold(0, usize::saturating_add);
        self.budget.check_room(bytes)
    }

    /// Parses the value at `position`, which is null if there is none.
    pub fn get(&mut self, position: &DocumentPosition) -> Result<Located, SpecError> {
        let text = self.text_at(position);
        self.budget.count_use(text.as_ref().map_or(0, Bytes::len))?;
        let value = match text {
            Some(text) => parse_part(&text, &position.pointer, &mut self.budget)?,
            None => Value::Null,
        };
        Ok(Located { value, position: position.clone() })
    }

    /// Like [`Self::get`], and then [`Self::follow`].
    pub fn get_followed(&mut self, position: &DocumentPosition) -> Result<Located, SpecError> {
        let located = self.get(position)?;
        self.follow(located)
    }

    /// Follows Reference Objects. A description beside a reference replaces its target's.
    pub fn follow(&mut self, mut located: Located) -> Result<Located, SpecError> {
        for _ in 0..MAX_REFERENCE_HOPS {
            let Some(reference) = located.value["$ref"].as_str() else { return Ok(located) };
            let target = self.resolve(&located.position, reference)?;
            let description = located.take("description").value;
            located = self.get(&target)?;
            if description.is_string() && located.value.is_object() {
                located.value["description"] = description;
            }
        }
        Err(reference_cycle(&located.position))
    }

    /// The positions of an object's members, and of those of the objects that it refers to. None of them is parsed.
    pub fn member_positions(
        &mut self,
        object: &DocumentPosition,
    ) -> Result<IndexMap<String, DocumentPosition>, SpecError> {
        let mut positions = IndexMap::new();
        let mut nodes = 0;
        let mut object = object.clone();
        for _ in 0..MAX_REFERENCE_HOPS {
            let members = self.loaded[object.document].json.members_at(&object.pointer, &mut self.budget);
            for key in members.keys().filter(|key| *key != "$ref") {
                let member = object.child(key);
                self.budget.count_entry(&member.pointer)?;
                nodes += weight::of_bytes(member.pointer.len());
                self.budget.check_nodes(nodes)?;
                positions.entry(key.clone()).or_insert(member);
            }
            let parsed = self.budget.parsed();
            let reference = self.get(&object.child("$ref"))?.value;
            self.budget.release_to(parsed);
            let Some(reference) = json::strings(&reference).next() else { return Ok(positions) };
            object = self.resolve(&object, reference)?;
        }
        Err(reference_cycle(&object))
    }
}

fn parse_part(text: &[u8], pointer: &str, budget: &mut SpecBudget) -> Result<Value, SpecError> {
    if text.len() > MAX_PART_SIZE.0 {
        return Err(SpecError::new(format!("`{pointer}` is over the limit of {MAX_PART_SIZE} for one part")));
    }
    budget.read(text.len())?;
    budget
        .count_parsed(weight::of_text(text, pointer.len()))
        .map_err(|error| error.about(format!("at `{pointer}`")))?;
    serde_json::from_slice(text).map_err(|error| {
        // serde_json tells its depth limit from other syntax errors only in its message.
        if error.to_string().starts_with("recursion limit") {
            SpecError::new(format!("`{pointer}` is nested over 128 levels deep"))
        } else {
            SpecError::new(format!("`{pointer}` cannot be read: {error}"))
        }
    })
}

fn reference_cycle(position: &DocumentPosition) -> SpecError {
    SpecError::new(format!("the references from `{}` go round in a circle", position.pointer))
}
