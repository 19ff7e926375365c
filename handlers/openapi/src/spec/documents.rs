//! The files of one spec, and references between them.
//!
//! A document stays JSON text, and only the parts that are asked for are parsed. Most of a large spec is responses,
//! examples and webhooks, which no tool needs.

use std::path::PathBuf;
use std::rc::Rc;

use bytes::Bytes;
use foldhash::HashMap;
use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use serde_json::value::RawValue;
use toolgate_core::json;
use toolgate_core::json::{excerpt, yaml};
use toolgate_core::settings::{ConfigError, Size};
use url::Url;

use super::identifiers::Identifiers;
use super::place::{LONGEST_POINTER, Located, Place};

const MOST_DOCUMENTS: usize = 20_000;
const MOST_HOPS: usize = 64;
/// A tree takes up to 40 times the size of its text.
const LARGEST_PART: Size = Size::mebibytes(8);
/// How many times the size limit the tools may come to, in what they are made from and again in their listing.
pub(super) const MOST_EXPANSION: usize = 2;
/// What a list's entry takes besides its text.
const ENTRY_BYTES: usize = 64;

/// Gets the bytes of a `file:`, `http:` or `https:` URL. It may block.
pub trait Fetch {
    fn fetch(&mut self, url: &Url, limit: Size) -> Result<Bytes, ConfigError>;
}

type Members = Rc<IndexMap<String, Bytes>>;

struct Document {
    url: Url,
    text: Bytes,
    /// The members of the containers that pointers have led through.
    opened: HashMap<String, Members>,
    identifiers: Identifiers,
}

pub(crate) struct Documents<'a> {
    fetch: &'a mut dyn Fetch,
    /// Where a local spec's references may lead.
    folders: Vec<PathBuf>,
    loaded: Vec<Document>,
    by_url: HashMap<Url, Result<usize, String>>,
    /// The documents that have an `$id` or a `$self`.
    identified: Vec<usize>,
    limit: Size,
    bytes_left: usize,
    /// What has been parsed or copied. A shared part counts at each use.
    bytes_used: usize,
    /// A failure that spoils the whole spec, and not only the operation that met it.
    fatal: Option<ConfigError>,
    pub warnings: Vec<String>,
}

impl<'a> Documents<'a> {
    pub fn new(fetch: &'a mut dyn Fetch, folders: &[PathBuf], limit: Size) -> Self {
        Self {
            fetch,
            folders: folders.iter().filter_map(|folder| folder.canonicalize().ok()).collect(),
            loaded: Vec::new(),
            by_url: HashMap::default(),
            identified: Vec::new(),
            limit,
            bytes_left: limit.0,
            bytes_used: 0,
            fatal: None,
            warnings: Vec::new(),
        }
    }

    /// Fetches a document as JSON text, which counts towards the limit.
    pub fn read(&mut self, url: &Url) -> Result<Bytes, ConfigError> {
        let bytes = self.fetch.fetch(url, self.limit)?;
        self.bytes_left = self.bytes_left.checked_sub(bytes.len()).ok_or_else(|| self.too_large())?;
        let mut warnings = Vec::new();
        let name = display_name(url);
        let text = yaml::to_json(&bytes, self.limit.0, &mut warnings).map_err(|error| format!("{name}: {error}"))?;
        self.warnings.extend(warnings.into_iter().map(|warning| format!("{name}: {warning}")));
        let grown = text.len().saturating_sub(2 * bytes.len());
        self.bytes_left = self.bytes_left.checked_sub(grown).ok_or_else(|| self.too_large())?;
        Ok(text)
    }

    fn too_large(&mut self) -> ConfigError {
        let mistake = ConfigError::new(format!("with its references, the spec is over the limit of {}", self.limit));
        self.fatal.insert(mistake).clone()
    }

    pub fn check_usable(&self) -> Result<(), ConfigError> {
        self.fatal.clone().map_or(Ok(()), Err)
    }

    /// Counts bytes that are parsed, or copied from a part that operations share.
    pub fn count_use(&mut self, bytes: usize) -> Result<(), String> {
        self.bytes_used = self.bytes_used.saturating_add(bytes);
        self.check_room(0)
    }

    /// Like [`Self::count_use`], for text that becomes an entry of a list.
    pub fn count_entry(&mut self, text: &str) -> Result<(), String> {
        self.count_use(text.len() + ENTRY_BYTES)
    }

    /// Fails now if parsing all of `parts` would fail in the end.
    pub fn check_room_for<'p>(&mut self, parts: impl Iterator<Item = &'p Place>) -> Result<(), String> {
        let bytes = parts.filter_map(|place| self.text(place)).fold(0, |sum, text| text.len().saturating_add(sum));
        self.check_room(bytes)
    }

    fn check_room(&mut self, bytes: usize) -> Result<(), String> {
        if self.bytes_used.saturating_add(bytes) / MOST_EXPANSION <= self.limit.0 {
            return Ok(());
        }
        let excess = over_expansion(self.limit);
        let mistake = ConfigError::new(format!("with shared parts counted at each use, the spec is {excess}"));
        Err(self.fatal.insert(mistake).message.clone())
    }

    /// The first document to be added is the spec itself.
    pub fn add(&mut self, url: &Url, text: Bytes) -> usize {
        let identifiers = Identifiers::of(url, &text);
        self.identified.extend((!identifiers.is_empty()).then_some(self.loaded.len()));
        self.loaded.push(Document { url: url.clone(), text, opened: HashMap::default(), identifiers });
        self.by_url.insert(url.clone(), Ok(self.loaded.len() - 1));
        self.loaded.len() - 1
    }

    pub fn url(&self, document: usize) -> &Url {
        &self.loaded[document].url
    }

    fn open(&mut self, url: &Url) -> Result<usize, String> {
        if let Some(known) = self.by_url.get(url) {
            return known.clone();
        }
        let opened = self.check_reach(url).and_then(|()| match self.read(url) {
            Ok(text) => Ok(self.add(url, text)),
            // Dropping tools because of a passing failure would look like a change of the spec.
            Err(mistake) if mistake.is_transient => Err(self.fatal.insert(mistake).message.clone()),
            Err(mistake) => Err(mistake.message),
        });
        self.by_url.insert(url.clone(), opened.clone());
        opened
    }

    fn check_reach(&mut self, url: &Url) -> Result<(), String> {
        if self.by_url.len() >= MOST_DOCUMENTS {
            self.fatal = Some(ConfigError::new(format!("the spec refers to more than {MOST_DOCUMENTS} files")));
        }
        self.check_usable().map_err(|fatal| fatal.message)?;
        let spec = self.url(0);
        if spec.scheme() != "file" {
            // Not by `Url::origin`, to which no two URLs of an unknown scheme are alike.
            let is_near = (url.scheme(), url.host(), url.port()) == (spec.scheme(), spec.host(), spec.port())
                && url.username().is_empty();
            return is_near.then_some(()).ok_or_else(|| "it leads away from the spec's own origin".to_owned());
        }
        // With links resolved, so that none leads out. A missing file is left for the fetch to report, and to watch.
        let path = url.to_file_path().ok().filter(|_| url.scheme() == "file");
        let existing = path.as_ref().and_then(|path| path.ancestors().find_map(|above| above.canonicalize().ok()));
        match existing.is_some_and(|path| self.folders.iter().any(|folder| path.starts_with(folder))) {
            true => Ok(()),
            false => Err("it leads outside the folders of the spec and of the configuration".into()),
        }
    }

    /// Where `reference` leads when it is written at `from`.
    pub fn resolve(&mut self, from: &Place, reference: &str) -> Result<Place, String> {
        self.search(from, reference).map_err(|why| format!("the reference `{}` fails: {why}", excerpt(reference, 200)))
    }

    fn search(&mut self, from: &Place, reference: &str) -> Result<Place, String> {
        let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        // First as JSON Schema has it, relative to the nearest `$id`. Many specs have ids and do not mean that.
        let base = self.loaded[from.document].identifiers.base(&from.pointer).filter(|_| !self.identified.is_empty());
        let by_identifier = base.and_then(|base| {
            let wanted = if address.is_empty() { base.clone() } else { base.join(address).ok()? };
            let named = |document: usize| Some((document, self.loaded[document].identifiers.resource(&wanted)?));
            let (document, pointer) =
                named(from.document).or_else(|| self.identified.iter().copied().find_map(named))?;
            Some(Place { document, pointer: pointer.to_owned() })
        });
        if let Some(place) = by_identifier.and_then(|resource| self.inside(&resource, &fragment)) {
            return Ok(place);
        }
        let document = match address {
            "" => from.document,
            _ => self.open(&self.url(from.document).join(address).map_err(|error| error.to_string())?)?,
        };
        self.inside(&Place { document, pointer: String::new() }, &fragment).ok_or_else(|| "nothing is there".to_owned())
    }

    fn inside(&mut self, resource: &Place, fragment: &str) -> Option<Place> {
        let pointer = match fragment.is_empty() || fragment.starts_with('/') {
            true => format!("{}{fragment}", resource.pointer),
            false => self.loaded[resource.document].identifiers.anchor(&resource.pointer, fragment)?.to_owned(),
        };
        let place = Place { document: resource.document, pointer };
        (place.pointer.len() <= LONGEST_POINTER && self.text(&place).is_some()).then_some(place)
    }

    fn text(&mut self, place: &Place) -> Option<Bytes> {
        let Some((parent, key)) = place.pointer.rsplit_once('/') else {
            return Some(self.loaded[place.document].text.clone());
        };
        // Opening each level reads what is below it again.
        if parent.matches('/').count() > MOST_HOPS {
            return None;
        }
        let members = self.members(&Place { document: place.document, pointer: parent.to_owned() });
        members.get(&key.replace("~1", "/").replace("~0", "~")).cloned()
    }

    /// The members or items at `place`, as text. Empty if there is no container.
    fn members(&mut self, place: &Place) -> Members {
        if let Some(members) = self.loaded[place.document].opened.get(&place.pointer) {
            return members.clone();
        }
        let text = self.text(place).unwrap_or_default();
        let slice = |raw: &RawValue| text.slice_ref(raw.get().as_bytes());
        let members: IndexMap<String, Bytes> = if text.starts_with(b"[") {
            let items: Vec<&RawValue> = serde_json::from_slice(&text).unwrap_or_default();
            items.into_iter().enumerate().map(|(index, raw)| (index.to_string(), slice(raw))).collect()
        } else {
            let members: IndexMap<String, &RawValue> = serde_json::from_slice(&text).unwrap_or_default();
            members.into_iter().map(|(key, raw)| (key, slice(raw))).collect()
        };
        self.loaded[place.document].opened.entry(place.pointer.clone()).or_insert(members.into()).clone()
    }

    /// The value at `place`; null if there is none.
    pub fn get(&mut self, place: &Place) -> Result<Located, String> {
        let text = self.text(place);
        self.count_use(text.as_ref().map_or(0, Bytes::len))?;
        let value = match text {
            Some(text) if text.len() > LARGEST_PART.0 => {
                return Err(format!("`{}` is over the limit of {LARGEST_PART} for one part", place.pointer));
            }
            Some(text) => serde_json::from_slice(&text).map_err(|error| match error.to_string() {
                message if message.starts_with("recursion limit") => {
                    format!("`{}` is nested over 128 levels deep", place.pointer)
                }
                message => format!("`{}` cannot be read: {message}", place.pointer),
            })?,
            None => Value::Null,
        };
        Ok(Located { value, place: place.clone() })
    }

    /// Follows Reference Objects. A description beside a reference replaces its target's.
    pub fn follow(&mut self, mut located: Located) -> Result<Located, String> {
        for _ in 0..MOST_HOPS {
            let Some(reference) = located.value["$ref"].as_str() else { return Ok(located) };
            let place = self.resolve(&located.place, reference)?;
            let description = located.take("description").value;
            located = self.get(&place)?;
            if description.is_string() && located.value.is_object() {
                located.value["description"] = description;
            }
        }
        Err(format!("the references from `{}` go round in a circle", located.place.pointer))
    }

    /// The places of an object's members, with those of the objects that it refers to. Nothing below them is parsed.
    pub fn member_places(&mut self, place: &Place) -> Result<IndexMap<String, Place>, String> {
        let (mut found, mut place) = (IndexMap::new(), place.clone());
        for _ in 0..MOST_HOPS {
            for key in self.members(&place).keys().filter(|key| *key != "$ref") {
                let member = place.child(key);
                self.count_entry(&member.pointer)?;
                found.entry(key.clone()).or_insert(member);
            }
            let reference = self.get(&place.child("$ref"))?.value;
            let Some(reference) = json::strings(&reference).next() else { return Ok(found) };
            place = self.resolve(&place, reference)?;
        }
        Err(format!("the references from `{}` go round in a circle", place.pointer))
    }
}

/// How messages name the limit on what a spec grows to.
pub(super) fn over_expansion(limit: Size) -> String {
    format!("over {MOST_EXPANSION} times `limits.spec_size`, which is {limit}")
}

/// A URL for messages: a file's path, or an address without its query, which may hold a key.
pub fn display_name(url: &Url) -> String {
    match url.to_file_path() {
        Ok(path) if url.scheme() == "file" => path.display().to_string(),
        _ => url[..url::Position::AfterPath].to_owned(),
    }
}
