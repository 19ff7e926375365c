//! The files of `servers_dir`, one for each server.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolgate_core::files::{self, Stamp};
use toolgate_core::settings::ConfigError;

use super::main_file::Input;
use crate::config::{Restrictions, ServerConfig, YamlFile};
use crate::load::cut_off::{CUT_OFF, Cut, Reading};
use crate::load::definition::Definition;
use crate::load::error::LoadError;
use crate::state::Origin;

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// The folder as it was read. The default has no files.
#[derive(Default)]
pub struct ServersDir {
    /// Shows that a file has come or gone.
    folder: Option<Stamp>,
    /// By path, as text, which is much quicker to compare.
    files: BTreeMap<OsString, ServerFile>,
    /// Whether it had servers and now has no entry at all, as when a volume is no longer mounted.
    is_emptied: bool,
}

#[derive(Clone)]
struct ServerFile {
    stamp: Stamp,
    /// `None` for a link that leads nowhere.
    definition: Option<Definition>,
    last_whole: Option<WholeFile>,
}

/// A version of a server's file that parsed, and did not seem to be cut off.
#[derive(Clone)]
struct WholeFile {
    stamp: Stamp,
    yaml: Arc<YamlFile>,
    config: Arc<ServerConfig>,
}

pub struct UnreadableFolder {
    /// The folder is worth another attempt when this has changed.
    pub stamp: Stamp,
    pub error: LoadError,
}

impl ServersDir {
    /// The folder that `main_file` names, as it is now. Files that are as they were in `self` are not read again.
    pub fn read_again(&self, main_file: &Input) -> Result<Self, UnreadableFolder> {
        let Some(relative) = &main_file.config.servers_dir else { return Ok(Self::default()) };
        let path = main_file.folder().join(relative);
        let stamp = Stamp::of(&path);
        match files::list(&path) {
            Ok(entries) => {
                let had_servers = self.is_at(&path) && (self.is_emptied || !self.files.is_empty());
                let is_emptied = had_servers && entries.is_empty();
                Ok(Self { folder: Some(stamp), files: self.read_files(entries), is_emptied })
            }
            Err(error) => {
                let error = ConfigError::new(format!("cannot read the folder {}: {error}", path.display()));
                Err(UnreadableFolder { stamp, error: main_file.load_error(error.at("servers_dir")) })
            }
        }
    }

    fn read_files(&self, entries: Vec<PathBuf>) -> BTreeMap<OsString, ServerFile> {
        let mut files = BTreeMap::new();
        for path in entries {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let Some(id) = server_id(&name) else { continue };
            let file = match self.files.get(path.as_os_str()) {
                Some(known) if !known.stamp.has_changed() => known.clone(),
                known => ServerFile::read(id, &path, known.and_then(|known| known.last_whole.clone())),
            };
            files.insert(path.into_os_string(), file);
        }
        files
    }

    pub fn is_at(&self, path: &Path) -> bool {
        self.folder.as_ref().is_some_and(|folder| folder.path() == path)
    }

    /// Its servers are gone either way, since a removed server must not be served. This tells that it may be a mishap.
    pub fn problem(&self) -> Option<String> {
        let folder = self.folder.as_ref().filter(|_| self.is_emptied)?.path().display();
        Some(format!(
            "the folder {folder} has become empty, and its servers are no longer served; \
             if that is meant, put a file such as `.keep` in it"
        ))
    }

    pub fn stamps(&self) -> impl Iterator<Item = &Stamp> {
        self.folder.iter().chain(self.files.values().map(|file| &file.stamp))
    }

    pub(in crate::load) fn definitions(&self) -> impl Iterator<Item = Definition> {
        self.files.values().filter_map(|file| file.definition.clone())
    }
}

impl ServerFile {
    fn read(id: &str, path: &Path, mut last_whole: Option<WholeFile>) -> Self {
        let stamp = Stamp::of(path);
        if matches!(path.try_exists(), Ok(false)) {
            return Self { stamp, definition: None, last_whole };
        }
        let (yaml, parsed) = match YamlFile::read(path) {
            Ok(yaml) => {
                let parsed = yaml.parse();
                (yaml, parsed)
            }
            Err(error) => (YamlFile::from_text(path, String::new()), Err(error)),
        };
        let yaml = Arc::new(yaml);
        let mut config = parsed.map(Arc::new).map_err(|error| error.to_string().into());
        if let Ok(parsed) = &config {
            let file = WholeFile { stamp: stamp.clone(), yaml: yaml.clone(), config: Arc::clone(parsed) };
            if last_whole.as_ref().is_some_and(|old| old.is_opened_by(&file)) {
                config = Err(format!("{}: {CUT_OFF}", path.display()).into());
            } else {
                last_whole = Some(file);
            }
        }
        let salvaged = if config.is_err() { yaml.parse().ok() } else { None };
        let salvaged = salvaged.map(|text| Restrictions::salvage(&text).into());
        let definition =
            Definition { id: id.into(), config, salvaged, origin: Origin::OwnFile(yaml), tenancy: None, filling: None };
        Self { stamp, definition: Some(definition), last_whole }
    }
}

impl WholeFile {
    fn is_opened_by(&self, new: &Self) -> bool {
        Cut::between(self.reading(), new.reading()).is_some_and(|cut| cut.opens(&self.config, &new.config))
    }

    fn reading(&self) -> Reading<'_> {
        Reading { stamp: &self.stamp, text: self.yaml.text() }
    }
}

/// `None` for a file that defines no server.
fn server_id(file_name: &str) -> Option<&str> {
    let (id, extension) = file_name.rsplit_once('.')?;
    // Editors and mounted ConfigMaps keep their own files under names that begin with a dot.
    if id.starts_with('.') || !EXTENSIONS.contains(&extension) {
        return None;
    }
    Some(id)
}
