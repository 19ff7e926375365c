//! What the gateway says about how a spec is to be loaded.

use std::path::PathBuf;

use toolgate_core::settings::Size;
use toolgate_core::tool::HttpEndpoint;
use url::Url;

/// All that a lowered spec depends on, besides the content of its files.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SpecOptions {
    pub url: Url,
    pub overlays: Vec<Url>,
    /// Where a local spec's references may lead, besides its own folder.
    pub folder: Option<PathBuf>,
    pub outputs: OutputSchemas,
    /// Whether the text is kept, so that the fields of a result can be looked up later.
    pub keeps_text: bool,
    /// Whether each tool gets a digest of what the spec says about it, which only a lock needs.
    pub has_digests: bool,
    pub limit: Size,
}

/// Which operations get an output schema. Those of some specs are many times the size of everything else.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum OutputSchemas {
    All,
    /// Each is given by its `operationId`, or by its method and path.
    Only(Vec<String>),
}

impl OutputSchemas {
    pub(super) fn includes(&self, operation_id: Option<&str>, endpoint: &HttpEndpoint) -> bool {
        match self {
            Self::All => true,
            Self::Only(keys) => {
                keys.iter().any(|key| Some(key.as_str()) == operation_id || *key == endpoint.to_string())
            }
        }
    }
}
