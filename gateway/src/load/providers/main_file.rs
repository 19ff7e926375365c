//! The configuration's own file, or what the command line gives in its place.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolgate_core::files::Stamp;
use toolgate_core::settings::{ConfigError, HttpUrl, WordOr};

use crate::config::{Anonymous, Config, ServerConfig, SourceConfig, YamlFile, parse_with_tenants};
use crate::load::cut_off::{CUT_OFF, Cut, Reading};
use crate::load::definition::Definition;
use crate::load::error::LoadError;
use crate::state::Origin;

/// A configuration as it was read.
#[derive(Clone)]
pub struct Input {
    pub config: Arc<Config>,
    /// `None` for one that the command line gave.
    file: Option<MainFile>,
}

#[derive(Clone)]
struct MainFile {
    yaml: Arc<YamlFile>,
    stamp: Stamp,
}

impl MainFile {
    fn reading(&self) -> Reading<'_> {
        Reading { stamp: &self.stamp, text: self.yaml.text() }
    }
}

impl Input {
    pub fn read(path: &Path) -> Result<Self, LoadError> {
        let stamp = Stamp::of(path);
        let yaml = YamlFile::read(path).map_err(LoadError::new)?;
        let config = parse_with_tenants(yaml.text()).map_or_else(|| yaml.parse(), Ok).map_err(LoadError::new)?;
        Ok(Self { config: Arc::new(config), file: Some(MainFile { yaml: Arc::new(yaml), stamp }) })
    }

    /// Refuses a file that seems to be cut off before restrictions that it had in `earlier`.
    pub fn check_is_whole(&self, earlier: &Self) -> Result<(), LoadError> {
        let (Some(old), Some(new)) = (&earlier.file, &self.file) else { return Ok(()) };
        let Some(cut) = Cut::between(old.reading(), new.reading()) else { return Ok(()) };
        let opens_server = self
            .config
            .servers
            .iter()
            .any(|(id, new)| earlier.config.servers.get(id).is_some_and(|old| cut.opens(old, new)));
        let opens_template = self.config.templates.iter().any(|(name, new)| {
            let old = earlier.config.templates.get(name).and_then(|old| old.example().ok());
            old.zip(new.example().ok()).is_some_and(|(old, new)| cut.opens(old, new))
        });
        let loses_rules = cut.loses_rules(&earlier.config.deny, &self.config.deny);
        if opens_server
            || opens_template
            || loses_rules
            || (earlier.config.lock.is_some() && self.config.lock.is_none())
        {
            return Err(LoadError::new(format!("{}: {CUT_OFF}", new.stamp.path().display())));
        }
        Ok(())
    }

    /// Adds one anonymous server, `default`, to `config`.
    pub fn of_spec(openapi: &str, base_url: Option<HttpUrl>, mut config: Config) -> Self {
        let source =
            SourceConfig { openapi: Some(WordOr::Word(openapi.to_owned())), base_url, ..SourceConfig::default() };
        let server = ServerConfig {
            auth: Some(WordOr::Word(Anonymous::Anonymous)),
            sources: [source].into(),
            ..ServerConfig::default()
        };
        config.servers.insert("default".into(), server.into());
        Self { config: config.into(), file: None }
    }

    /// The file as it was before it was read. `None` for a configuration that the command line gave.
    pub fn stamp(&self) -> Option<&Stamp> {
        self.file.as_ref().map(|file| &file.stamp)
    }

    /// `None` for a configuration that the command line gave.
    pub fn yaml(&self) -> Option<&Arc<YamlFile>> {
        self.file.as_ref().map(|file| &file.yaml)
    }

    /// Where relative paths start.
    pub fn folder(&self) -> PathBuf {
        match &self.file {
            Some(file) => file.yaml.folder(),
            None => std::env::current_dir().unwrap_or_default(),
        }
    }

    /// The error with its file and line.
    pub fn describe(&self, error: &ConfigError) -> String {
        match &self.file {
            Some(file) => file.yaml.describe(error),
            None => error.to_string(),
        }
    }

    pub fn load_error(&self, error: ConfigError) -> LoadError {
        LoadError::new(self.describe(&error))
    }

    pub(super) fn definition(&self, id: &str) -> Option<Definition> {
        Some(Definition::new(id.into(), self.config.servers.get(id)?.clone(), self.origin()))
    }

    pub(in crate::load) fn origin(&self) -> Origin {
        match &self.file {
            Some(file) => Origin::Main(file.yaml.clone()),
            None => Origin::CommandLine,
        }
    }
}
