//! What each kind of source gives the rest of `load`.

use std::any::Any;
use std::sync::Arc;

use toolgate_core::Handler;
use toolgate_core::handler::ToolListing;
use toolgate_core::settings::ConfigError;
use toolgate_core::tool::Location;

use crate::load::feeds::Feed;

/// The part of a source's plan that depends on its kind. Making one starts nothing and fetches nothing.
pub trait Backend: Send + Sync {
    /// The handler with the tools as they are now. `None` while the feed has not brought what it is built from.
    fn current(&self) -> Result<Option<CurrentHandler>, ConfigError>;

    /// Like [`Backend::current`], with the document of an earlier handler in place of the latest one.
    fn with_document(&self, _document: &Document) -> Result<Option<CurrentHandler>, ConfigError> {
        self.current()
    }

    /// `None` if the tools never change.
    fn feed(&self) -> Option<&Feed> {
        None
    }

    /// That of the handler, which may not exist yet.
    fn tool_listing(&self) -> ToolListing {
        ToolListing::Fixed
    }

    /// The parameters that the gateway fills in by itself, and that no tool should therefore ask for.
    fn preset_parameters(&self) -> Vec<(Location, String)> {
        Vec::new()
    }
}

/// What a handler's tools were made of, such as a spec. Only its own kind of source can read it.
pub type Document = Arc<dyn Any + Send + Sync>;

pub struct CurrentHandler {
    pub document: Option<Document>,
    pub handler: Arc<dyn Handler>,
    pub warning: Option<ConfigError>,
}
