//! The kinds of spec that a feed can follow, and how tools are made of each.

use std::any::Any;
use std::sync::Arc;

use toolgate_core::handler::Diagnostics;
use toolgate_core::settings::{At, ConfigError, Size};
use toolgate_graphql::{Operations, Text};
use toolgate_openapi::{Fetch, Spec, SpecOptions, display_name};
use url::Url;

/// All that the tools depend on, besides the content of the documents.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Lowering {
    OpenApi(SpecOptions),
    GraphQl(GraphQlDocuments),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct GraphQlDocuments {
    /// The first of them that is fetched, or else the first with operations.
    pub main: Url,
    /// The key that names `main`.
    pub main_key: &'static str,
    /// With introspection, this is the service's own URL.
    pub schema: Vec<Url>,
    pub operations: Vec<Url>,
    pub limit: Size,
}

pub struct Lowered {
    /// What the handlers of its kind are made of.
    pub document: Arc<dyn Any + Send + Sync>,
    pub diagnostics: Arc<Diagnostics>,
}

impl Lowering {
    /// The document by which the spec is known.
    pub fn url(&self) -> &Url {
        match self {
            Self::OpenApi(options) => &options.url,
            Self::GraphQl(documents) => &documents.main,
        }
    }

    /// The source's key under which a failure to get its documents is reported.
    pub fn key(&self) -> &'static str {
        match self {
            Self::OpenApi(_) => "openapi",
            Self::GraphQl(documents) => documents.main_key,
        }
    }

    pub fn is_overlay(&self, url: &Url) -> bool {
        matches!(self, Self::OpenApi(options) if options.overlays.contains(url))
    }

    /// Blocks.
    pub fn run(&self, fetch: &mut dyn Fetch) -> Result<Lowered, ConfigError> {
        match self {
            Self::OpenApi(options) => {
                let spec = Spec::load(options, fetch)?;
                Ok(Lowered { diagnostics: spec.diagnostics.clone(), document: Arc::new(spec) })
            }
            Self::GraphQl(documents) => {
                let operations = documents.load(fetch)?;
                Ok(Lowered { diagnostics: operations.diagnostics.clone(), document: Arc::new(operations) })
            }
        }
    }
}

impl GraphQlDocuments {
    fn load(&self, fetch: &mut dyn Fetch) -> Result<Operations, ConfigError> {
        let mut total = 0;
        let mut read = |url: &Url| {
            let bytes = fetch.fetch(url, self.limit)?;
            total += bytes.len();
            if total > self.limit.0 {
                return Err(ConfigError::new(format!("the documents are over the `spec_size` of {}", self.limit)));
            }
            Text::decode(display_name(url), &bytes)
        };
        let schema = self.schema.iter().map(&mut read).collect::<Result<_, _>>().at("schema")?;
        let operations = self.operations.iter().map(&mut read).collect::<Result<_, _>>().at("operations")?;
        Operations::load(operations, schema, self.limit)
    }
}
