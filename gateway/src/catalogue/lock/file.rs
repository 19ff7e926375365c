//! The lock file's format.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use toolgate_core::files;
use toolgate_core::json::{is_invisible, yaml};

use super::{Record, Tools};

const VERSION: u64 = 1;

/// By server id and then by source name. Sources with the same tools share them.
#[derive(Default)]
pub struct LockFile(pub BTreeMap<String, BTreeMap<String, LockedSource>>);

#[derive(Clone, Default)]
pub struct LockedSource {
    pub prefix: String,
    pub tools: Arc<Tools>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    version: u64,
    servers: BTreeMap<String, BTreeMap<String, WrittenSource>>,
}

/// Tools are written out once, so that a change is reviewed once however many tenants have it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenSource {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    prefix: String,
    /// `<server>/<source>`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    same_as: Option<String>,
    /// In place of a record, `<server>/<source>` says where the same tool is written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tools: Option<Tools>,
}

impl LockFile {
    pub fn read(path: &Path) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let bytes = files::read(path, 1 << 30).map_err(|why| format!("{why}; write it with `toolgate lock`"))?;
        let (text, name) = (yaml::decode(&bytes)?, path.display());
        let malformed = |error: serde_json::Error| {
            format!("{name} is not a lock file: {error}; mend it, or remove it and run `toolgate lock`")
        };
        let Versioned { version } = serde_json::from_str(&text).map_err(malformed)?;
        if version != VERSION {
            return Err(format!(
                "{name} is a lock file of version {version}, and this toolgate reads version {VERSION}"
            ));
        }
        let Written { servers, .. } = serde_json::from_str(&text).map_err(malformed)?;
        let written_at = |place: &str| {
            place.split_once('/').and_then(|(server, name)| servers.get(server)?.get(name)?.tools.as_ref())
        };
        let mut resolved = HashMap::<*const Tools, Arc<Tools>>::default();
        let mut resolve = |source: &WrittenSource| {
            let written = source.tools.as_ref().or_else(|| written_at(source.same_as.as_ref()?));
            let written =
                written.ok_or_else(|| format!("{name} has a source with neither `tools` nor a valid `same_as`"))?;
            let follow = |(tool, entry): (&String, &Arc<Record>)| {
                let record = entry.place().map_or(Some(entry), |place| written_at(&place)?.get(tool));
                let record = record.filter(|it| it.is_whole());
                Ok((tool.clone(), record.ok_or_else(|| format!("{name} has no record for a tool `{tool}`"))?.clone()))
            };
            let tools = match resolved.entry(written) {
                Entry::Occupied(known) => known.get().clone(),
                Entry::Vacant(new) => {
                    new.insert(written.iter().map(follow).collect::<Result<Tools, String>>()?.into()).clone()
                }
            };
            Ok::<_, String>(LockedSource { prefix: source.prefix.clone(), tools })
        };
        let mut of_server = |sources: &BTreeMap<String, WrittenSource>| {
            sources.iter().map(|(name, it)| Ok((name.clone(), resolve(it)?))).collect::<Result<_, String>>()
        };
        servers.iter().map(|(id, sources)| Ok((id.clone(), of_server(sources)?))).collect::<Result<_, _>>().map(Self)
    }

    /// Replaces the file in one step, since a gateway may be watching it.
    pub fn write(&self, path: &Path) -> Result<(), String> {
        let draft = path.with_added_extension("draft");
        let write = || {
            let mut out = Reviewable(BufWriter::new(File::create(&draft)?));
            serde_json::to_writer_pretty(&mut out, &self.written())?;
            writeln!(out).and_then(|()| out.flush()).and_then(|()| std::fs::rename(&draft, path))
        };
        write().map_err(|error| {
            let _ = std::fs::remove_file(&draft);
            // An upstream's schema can be just shallow enough to be listed, and too deep for its record.
            let cure = if error.kind() == io::ErrorKind::InvalidData { "; `exclude` the deepest tool" } else { "" };
            format!("cannot write {}: {error}{cure}", path.display())
        })
    }

    fn written(&self) -> Written {
        let (mut first_sources, mut first_records) = (HashMap::default(), HashMap::default());
        let mut servers = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (id, name, source) in self.sources() {
            let place = format!("{id}/{name}");
            let first = first_sources.entry(Arc::as_ptr(&source.tools)).or_insert(place.clone());
            let same_as = (*first != place).then(|| first.clone());
            let (pointer, mut tools) = (Arc::new(Record::pointing_to(&place)), Tools::new());
            for (tool, record) in source.tools.iter().take_while(|_| same_as.is_none()) {
                let first: &Arc<Record> = first_records.entry((tool, record.text())).or_insert_with(|| pointer.clone());
                tools.insert(tool.clone(), if Arc::ptr_eq(first, &pointer) { record } else { first }.clone());
            }
            let written =
                WrittenSource { prefix: source.prefix.clone(), tools: same_as.is_none().then_some(tools), same_as };
            servers.entry(id.clone()).or_default().insert(name.clone(), written);
        }
        Written { version: VERSION, servers }
    }

    pub fn sources(&self) -> impl Iterator<Item = (&String, &String, &LockedSource)> {
        self.0.iter().flat_map(|(id, sources)| sources.iter().map(move |(name, source)| (id, name, source)))
    }
}

/// Writes [`with_escapes`]. The serializer never splits a character between two writes.
struct Reviewable<W>(W);

impl<W: Write> Write for Reviewable<W> {
    fn write(&mut self, json: &[u8]) -> io::Result<usize> {
        match json.iter().all(|byte| *byte < 0x7f) {
            true => self.0.write_all(json)?,
            false => self.0.write_all(with_escapes(&String::from_utf8_lossy(json)).as_bytes())?,
        }
        Ok(json.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// JSON text in which a reviewer sees every character that a model would read.
pub(super) fn with_escapes(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for character in json.chars() {
        match is_invisible(character) {
            true => shown.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}"))),
            false => shown.push(character),
        }
    }
    shown
}
