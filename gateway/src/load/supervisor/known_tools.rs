//! The tools that a server last had in good order. New tools are compared with them, and give way to them if refused.

use std::sync::Arc;

use parking_lot::Mutex;
use toolgate_core::settings::ConfigError;

use crate::catalogue::CuratedCatalogue;
use crate::config::{ServerConfig, SourceConfig};
use crate::load::feeds::{Feed, SpecSize};
use crate::load::sources::{Revision, Tools};
use crate::load::validate::Assembled;
use crate::policy::SeenTools;
use crate::state::Server;

/// It holds no credential, so it may outlast the server that it was taken from.
#[derive(Default)]
pub struct KnownTools {
    /// The definition under which they were served.
    pub config: Arc<ServerConfig>,
    /// One for each source of `config`.
    sources: Box<[KnownSource]>,
    pub specs: Box<[SpecSize]>,
}

struct KnownSource {
    revision: Revision,
    bound: CuratedCatalogue,
    seen: Option<Arc<Mutex<SeenTools>>>,
}

impl KnownTools {
    pub fn of<'a>(config: Arc<ServerConfig>, assembled: &Assembled, feeds: impl Iterator<Item = &'a Feed>) -> Self {
        let sources = assembled.revisions.iter().zip(&assembled.server.sources);
        let sources = sources.map(|(revision, source)| KnownSource {
            revision: revision.clone(),
            bound: source.bound_tools(),
            seen: source.seen.clone(),
        });
        Self { config, sources: sources.collect(), specs: feeds.map(Feed::spec_size).collect() }
    }

    /// The latest tools, for the source of `config` at `position`.
    pub fn latest(&self, config: &ServerConfig, position: usize) -> Tools<'_> {
        Tools::Latest(self.find(config, position, SourceConfig::has_tools_of).map(|known| &known.revision))
    }

    /// The known tools of the source of `config` at `position`. A source that is new has only its latest ones.
    pub fn earlier(&self, config: &ServerConfig, position: usize) -> Tools<'_> {
        match self.of_same_api(config, position) {
            Some(known) => Tools::Earlier(&known.revision),
            None => Tools::Latest(None),
        }
    }

    /// Refuses `server`, which is built from `config`, if a known tool has lost a protection in it. Tools that are
    /// listed per caller are compared later, so it is given what is known of them.
    pub fn hand_over(&self, config: &ServerConfig, server: &mut Server) -> Result<(), ConfigError> {
        for position in 0..server.sources.len() {
            // A new version of an API may come with a new spec and a new URL at once.
            let has_same_place = |new: &SourceConfig, old: &SourceConfig| {
                new.name == old.name && new.prefix == old.prefix && config.sources.len() == self.sources.len()
            };
            let known = self.of_same_api(config, position).or_else(|| self.find(config, position, has_same_place));
            let Some(known) = known else { continue };
            server.check_keeps_protections(position, &known.bound)?;
            if let (Some(seen), Some(earlier)) = (&mut server.sources[position].seen, &known.seen) {
                seen.clone_from(earlier);
            }
        }
        Ok(())
    }

    fn of_same_api(&self, config: &ServerConfig, position: usize) -> Option<&KnownSource> {
        // Another source may have the same base URL, and tools that have nothing to do with this one's.
        let has_moved = |new: &SourceConfig, old: &SourceConfig| {
            new.has_api_of(old) && new.prefix == old.prefix && !config.sources.iter().any(|own| own.has_tools_of(old))
        };
        self.find(config, position, SourceConfig::has_tools_of).or_else(|| self.find(config, position, has_moved))
    }

    /// A known source that `is_like` the source of `config` at `position`. That at the same position goes first.
    fn find(
        &self,
        config: &ServerConfig,
        position: usize,
        is_like: impl Fn(&SourceConfig, &SourceConfig) -> bool,
    ) -> Option<&KnownSource> {
        let wanted = config.sources.get(position)?;
        let mut candidates = std::iter::once(position).chain(0..self.sources.len());
        let found = candidates.find(|known| self.config.sources.get(*known).is_some_and(|old| is_like(wanted, old)))?;
        self.sources.get(found)
    }
}
