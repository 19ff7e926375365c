//! Reading and writing the lock file.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use toolgate_core::files;
use toolgate_core::json::yaml;
use toolgate_core::settings::ConfigError;

use super::escape::EscapingWriter;
use super::locked_tool::{LockedTool, LockedTools};

/// Version 1 is the same, but its records have no `source_digest`.
const VERSION: u64 = 2;
const MAX_FILE_BYTES: usize = 1 << 30;

/// The contents of a lock file. Sources with the same tools share them.
#[derive(Default)]
pub struct LockFile {
    /// The key is the server's id.
    pub servers: BTreeMap<String, LockedSources>,
}

/// The sources of one server, by name.
pub type LockedSources = BTreeMap<String, LockedSource>;

#[derive(Clone, Default)]
pub struct LockedSource {
    pub prefix: String,
    pub tools: Arc<LockedTools>,
}

/// The part of the format that every version has.
#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

/// The file as it is on disk. Each tool is written out once, so that a change is reviewed once, however many tenants
/// have the tool. Other sources refer to it by a source path, which is `<server>/<source>`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a lock file")]
struct WrittenFile {
    version: u64,
    servers: BTreeMap<String, BTreeMap<String, WrittenSource>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenSource {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    prefix: String,
    /// The path of the source that has all the same tools.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    same_as: Option<String>,
    /// Each tool is a record, or the path of the source that has its record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tools: Option<LockedTools>,
}

impl LockFile {
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        let bytes = files::read(path, MAX_FILE_BYTES)
            .map_err(|error| ConfigError::new(format!("{error}; write it with `toolgate lock`")))?;
        let text = yaml::decode(&bytes).map_err(|error| ConfigError::new(error.to_string()))?;
        let Versioned { version } = serde_json::from_str(&text).map_err(|error| malformed(path, &error))?;
        if !(1..=VERSION).contains(&version) {
            return Err(ConfigError::new(format!(
                "{} is a lock file of version {version}, and this toolgate reads versions 1 to {VERSION}",
                path.display()
            )));
        }
        let written: WrittenFile = serde_json::from_str(&text).map_err(|error| malformed(path, &error))?;
        ReferenceResolver { written: &written, path, resolved: HashMap::default() }.resolve_file()
    }

    /// Replaces the file in one step, since a gateway may be watching it.
    pub fn write(&self, path: &Path) -> Result<(), ConfigError> {
        let draft = path.with_added_extension("draft");
        if let Err(error) = self.write_through(&draft, path) {
            let _ = fs::remove_file(&draft);
            // An upstream's schema can be just shallow enough to be listed, and too deep for its record.
            let advice = if error.kind() == io::ErrorKind::InvalidData { "; `exclude` the deepest tool" } else { "" };
            return Err(ConfigError::new(format!("cannot write {}: {error}{advice}", path.display())));
        }
        Ok(())
    }

    fn write_through(&self, draft: &Path, path: &Path) -> io::Result<()> {
        let mut out = EscapingWriter(BufWriter::new(File::create(draft)?));
        serde_json::to_writer_pretty(&mut out, &self.to_written())?;
        writeln!(out)?;
        out.flush()?;
        fs::rename(draft, path)
    }

    fn to_written(&self) -> WrittenFile {
        let mut deduplicator = Deduplicator::default();
        let mut written = WrittenFile { version: VERSION, servers: BTreeMap::new() };
        for (id, sources) in &self.servers {
            for (name, source) in sources {
                let source = deduplicator.write_source(format!("{id}/{name}"), source);
                written.servers.entry(id.clone()).or_default().insert(name.clone(), source);
            }
        }
        written
    }
}

fn malformed(path: &Path, error: &serde_json::Error) -> ConfigError {
    ConfigError::new(format!(
        "{} is not a lock file: {error}; fix it, or remove it and run `toolgate lock`",
        path.display()
    ))
}

/// Replaces the references in a file by the tools that they refer to.
struct ReferenceResolver<'a> {
    written: &'a WrittenFile,
    path: &'a Path,
    /// The key is the address of the tools as they are written, so that sources with `same_as` share the result.
    resolved: HashMap<*const LockedTools, Arc<LockedTools>>,
}

impl<'a> ReferenceResolver<'a> {
    fn resolve_file(mut self) -> Result<LockFile, ConfigError> {
        let mut file = LockFile::default();
        for (id, written_sources) in &self.written.servers {
            let mut sources = LockedSources::new();
            for (name, source) in written_sources {
                let tools = self.resolve_source(source)?;
                sources.insert(name.clone(), LockedSource { prefix: source.prefix.clone(), tools });
            }
            file.servers.insert(id.clone(), sources);
        }
        Ok(file)
    }

    fn resolve_source(&mut self, source: &'a WrittenSource) -> Result<Arc<LockedTools>, ConfigError> {
        let Some(written) = self.tools_of(source) else {
            return Err(self.error("has a source with neither `tools` nor a valid `same_as`"));
        };
        let address = std::ptr::from_ref(written);
        if let Some(tools) = self.resolved.get(&address) {
            return Ok(tools.clone());
        }
        // Collecting builds a map with full nodes, which takes less memory than inserting one tool after another.
        let tools = written.iter().map(|(name, entry)| Ok((name.clone(), self.resolve_tool(name, entry)?)));
        let tools = Arc::new(tools.collect::<Result<LockedTools, ConfigError>>()?);
        self.resolved.insert(address, tools.clone());
        Ok(tools)
    }

    fn resolve_tool(&self, name: &str, entry: &Arc<LockedTool>) -> Result<Arc<LockedTool>, ConfigError> {
        let tool = match entry.referenced_source() {
            Some(source_path) => self.tools_at(&source_path).and_then(|tools| tools.get(name)),
            None => Some(entry),
        };
        match tool {
            Some(tool) if tool.is_record() => Ok(tool.clone()),
            _ => Err(self.error(&format!("has no record for a tool `{name}`"))),
        }
    }

    fn tools_of(&self, source: &'a WrittenSource) -> Option<&'a LockedTools> {
        match &source.tools {
            Some(tools) => Some(tools),
            None => self.tools_at(source.same_as.as_ref()?),
        }
    }

    fn tools_at(&self, source_path: &str) -> Option<&'a LockedTools> {
        let (server, source) = source_path.split_once('/')?;
        self.written.servers.get(server)?.get(source)?.tools.as_ref()
    }

    fn error(&self, predicate: &str) -> ConfigError {
        ConfigError::new(format!("{} {predicate}", self.path.display()))
    }
}

/// Replaces what has been written already by references to it.
#[derive(Default)]
struct Deduplicator<'a> {
    /// For the address of each set of tools, the path of the first source that has it.
    source_paths: HashMap<*const LockedTools, String>,
    /// For the name and text of each record, a reference to the first source that has it.
    references: HashMap<(&'a str, &'a str), Arc<LockedTool>>,
}

impl<'a> Deduplicator<'a> {
    fn write_source(&mut self, source_path: String, source: &'a LockedSource) -> WrittenSource {
        let prefix = source.prefix.clone();
        let address = Arc::as_ptr(&source.tools);
        if let Some(first_path) = self.source_paths.get(&address) {
            return WrittenSource { prefix, same_as: Some(first_path.clone()), tools: None };
        }
        let reference_here = Arc::new(LockedTool::reference_to(&source_path));
        self.source_paths.insert(address, source_path);
        let mut tools = LockedTools::new();
        for (name, tool) in source.tools.iter() {
            let key = (name.as_str(), tool.text());
            if let Some(reference) = self.references.get(&key) {
                tools.insert(name.clone(), reference.clone());
            } else {
                self.references.insert(key, reference_here.clone());
                tools.insert(name.clone(), tool.clone());
            }
        }
        WrittenSource { prefix, same_as: None, tools: Some(tools) }
    }
}
