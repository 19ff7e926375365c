//! The files of `servers_dir`, one for each server.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::sync::Arc;

use toolgate_core::files::Stamp;
use toolgate_core::settings::ConfigError;

use super::main_file::Input;
use crate::config::YamlFile;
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
}

#[derive(Clone)]
struct ServerFile {
    stamp: Stamp,
    definition: Definition,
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
        match self.read_files(&path) {
            Ok(files) => Ok(Self { folder: Some(stamp), files }),
            Err(error) => {
                let error = ConfigError::new(format!("cannot read the folder {}: {error}", path.display()));
                Err(UnreadableFolder { stamp, error: main_file.load_error(error.at("servers_dir")) })
            }
        }
    }

    fn read_files(&self, folder: &Path) -> io::Result<BTreeMap<OsString, ServerFile>> {
        let mut files = BTreeMap::new();
        for entry in std::fs::read_dir(folder)? {
            let path = entry?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let Some(id) = server_id(&name) else { continue };
            let file = match self.files.get(path.as_os_str()) {
                Some(known) if !known.stamp.has_changed() => known.clone(),
                _ => ServerFile::read(id, &path),
            };
            files.insert(path.into_os_string(), file);
        }
        Ok(files)
    }

    pub fn stamps(&self) -> impl Iterator<Item = &Stamp> {
        self.folder.iter().chain(self.files.values().map(|file| &file.stamp))
    }

    pub(super) fn definitions(&self) -> impl Iterator<Item = Definition> {
        self.files.values().map(|file| file.definition.clone())
    }
}

impl ServerFile {
    fn read(id: &str, path: &Path) -> Self {
        let stamp = Stamp::of(path);
        let (yaml, parsed) = match YamlFile::read(path) {
            Ok(yaml) => {
                let parsed = yaml.parse();
                (yaml, parsed)
            }
            Err(error) => (YamlFile::from_text(path, String::new()), Err(error)),
        };
        let config = parsed.map(Arc::new).map_err(|error| error.to_string().into());
        let origin = Origin::OwnFile(yaml.into());
        Self { stamp, definition: Definition { id: id.into(), config, origin, tenancy: None } }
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
