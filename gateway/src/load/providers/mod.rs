//! Where the definitions of servers come from. A provider reads and parses; it checks nothing and starts nothing.

mod main_file;
mod resources;
mod servers_dir;
mod stored;

use indexmap::IndexSet;
pub use main_file::Input;
pub use resources::Resources;
pub use servers_dir::{ServersDir, UnreadableFolder};
pub use stored::{Stored, StoredRecord};

use super::definition::Definition;

/// Every provider, as it is at one moment.
pub struct Providers<'a> {
    pub main_file: &'a Input,
    pub servers_dir: &'a ServersDir,
    pub stored: &'a Stored,
    pub resources: &'a Resources,
}

impl Providers<'_> {
    /// Leaves out the tenants that are built on first use, unless they are among `ids`. Those include the main file's
    /// other servers.
    ///
    /// In the order of precedence: of two definitions with one id, the first counts.
    pub fn definitions(&self, ids: &IndexSet<String>) -> Vec<Definition> {
        let main = &self.main_file.config;
        let mut definitions: Vec<_> = ids.iter().filter_map(|id| self.main_file.definition(id)).collect();
        definitions.extend(self.servers_dir.definitions());
        let mut stored: Vec<_> = ids.iter().filter_map(|id| self.stored.get_key_value(id.as_str())).collect();
        if main.templates.values().any(|template| !template.shares_tools()) {
            stored.extend(self.stored.iter().filter(|(_, record)| record.is_built_at_load(main)));
        }
        stored.retain(|(id, _)| !main.servers.contains_key(&***id));
        definitions.extend(stored.into_iter().map(|(id, record)| record.definition(id)));
        let is_free = |id: &str| !main.servers.contains_key(id) && !self.stored.contains_key(id);
        definitions.extend(self.resources.definitions(main).filter(|definition| is_free(&definition.id)));
        definitions
    }
}
