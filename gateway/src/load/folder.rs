//! The files of `servers_dir`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use toolgate_core::files::Stamp;

use super::tracked::Definition;
use crate::config::YamlFile;
use crate::state::Origin;

/// Only files that have changed are read again.
#[derive(Clone, Default)]
pub struct Folder {
    /// By path, as text, which is much quicker to compare.
    files: BTreeMap<OsString, (Stamp, Definition)>,
    stamp: Option<Stamp>,
    /// The folder when it could not be read, so that it is tried and reported once for each change.
    unreadable: RefCell<Option<Stamp>>,
}

impl Folder {
    pub fn has_changed(&self) -> bool {
        match &*self.unreadable.borrow() {
            Some(stamp) => stamp.has_changed(),
            None => self.stamps().any(Stamp::has_changed),
        }
    }

    pub fn stamps(&self) -> impl Iterator<Item = &Stamp> {
        self.stamp.iter().chain(self.files.values().map(|(stamp, _)| stamp))
    }

    pub fn is_unreadable(&self) -> bool {
        self.unreadable.borrow().is_some()
    }

    pub fn read(&self, path: Option<&Path>) -> Result<Self, String> {
        let Some(path) = path else { return Ok(Self::default()) };
        let stamp = Stamp::of(path);
        let is_own = self.stamp.as_ref().is_some_and(|own| own.path() == path);
        let unreadable = |error: std::io::Error| {
            if is_own {
                self.unreadable.replace(Some(stamp.clone()));
            }
            format!("cannot read the folder {}: {error}", path.display())
        };
        let mut folder = Self { stamp: Some(stamp.clone()), ..Self::default() };
        for entry in std::fs::read_dir(path).map_err(unreadable)? {
            let path = entry.map_err(unreadable)?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            // Editors and mounted ConfigMaps keep their own files under names that begin with a dot.
            let id = name
                .rsplit_once('.')
                .filter(|(id, kind)| ["yaml", "yml", "json"].contains(kind) && !id.starts_with('.'));
            let Some((id, _)) = id else { continue };
            let known = self.files.get(path.as_os_str()).filter(|(stamp, _)| !stamp.has_changed()).cloned();
            let file = known.unwrap_or_else(|| (Stamp::of(&path), define(id, &path)));
            folder.files.insert(path.into_os_string(), file);
        }
        Ok(folder)
    }

    pub fn definitions(&self) -> impl Iterator<Item = Definition> {
        self.files.values().map(|(_, definition)| definition.clone())
    }
}

fn define(id: &str, path: &Path) -> Definition {
    let (file, config) = match YamlFile::read(path) {
        Ok(file) => {
            let config = file.parse().map(Arc::new);
            (file, config)
        }
        Err(why) => (YamlFile::from_text(path, String::new()), Err(why)),
    };
    Definition { id: id.into(), config: config.map_err(Arc::from), origin: Origin::OwnFile(file.into()), tenancy: None }
}
