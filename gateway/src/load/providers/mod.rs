//! Where the definitions of servers come from. A provider reads and parses; it checks nothing and starts nothing.

mod main_file;
mod resources;
mod servers_dir;

pub use main_file::Input;
pub use resources::Resources;
pub use servers_dir::{ServersDir, UnreadableFolder};

use super::definition::Definition;

/// Every provider, as it is at one moment.
pub struct Providers<'a> {
    pub main_file: &'a Input,
    pub servers_dir: &'a ServersDir,
    pub resources: &'a Resources,
}

impl Providers<'_> {
    /// In the order of precedence: of two definitions with one id, the first counts.
    pub fn definitions(&self) -> impl Iterator<Item = Definition> {
        let of_operator = self.main_file.definitions().chain(self.servers_dir.definitions());
        of_operator.chain(self.resources.definitions(&self.main_file.config))
    }
}
