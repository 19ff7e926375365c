//! One source of a server, whatever its kind.

use std::sync::Arc;

use toolgate_core::ToolSet;
use toolgate_core::handler::ToolListing;
use toolgate_core::settings::{At, ConfigError, WordOr};

use super::backend::{Backend, CurrentHandler, Document};
use super::connector::connector;
use super::context::{SourceContext, claim_headers};
use super::graphql::GraphQlBackend;
use super::mcp::McpBackend;
use super::module::ModuleBackend;
use super::openapi::OpenApiBackend;
use crate::catalogue::lock::Lock;
use crate::catalogue::{Choice, Curation};
use crate::config::{CommonSettings, SourceConfig, SourceKind};
use crate::load::feeds::Feed;
use crate::policy::{SpecScopes, compile_polls};
use crate::state::{PassInstructions, Source};

pub struct SourcePlan {
    backend: Box<dyn Backend>,
    curation: Arc<Curation>,
    choice: Arc<Choice>,
    spec_scopes: SpecScopes,
    instructions: PassInstructions,
    idle_settings: Box<[ConfigError]>,
}

/// A source with the tools that it has now.
pub struct AssembledSource {
    pub source: Source,
    pub revision: Revision,
    pub warnings: Vec<ConfigError>,
}

/// The tools that a source had at one time. It holds no credential and no connection.
#[derive(Clone)]
pub struct Revision {
    document: Option<Document>,
    tools: Option<Arc<ToolSet>>,
}

/// Which tools a source is assembled with.
#[derive(Clone, Copy)]
pub enum Tools<'a> {
    /// Until an upstream has listed any, those of the revision stand in.
    Latest(Option<&'a Revision>),
    Earlier(&'a Revision),
}

fn backend(
    kind: &SourceKind<'_>,
    common: &CommonSettings<'_>,
    context: &SourceContext<'_>,
) -> Result<Box<dyn Backend>, ConfigError> {
    Ok(match kind {
        SourceKind::OpenApi(settings) => Box::new(OpenApiBackend::new(settings, common, context)?),
        SourceKind::GraphQl(settings) => Box::new(GraphQlBackend::new(settings, common, context)?),
        SourceKind::Mcp(settings) => Box::new(McpBackend::new(settings, common, context)?),
        SourceKind::Module(name) => Box::new(ModuleBackend::new(name, common, context)?),
    })
}

impl SourcePlan {
    /// `position` is that of `config` among the server's sources.
    pub fn new(position: usize, config: &SourceConfig, context: &SourceContext<'_>) -> Result<Self, ConfigError> {
        let kind = config.kind()?;
        let common = config.common();
        if matches!(context.server.auth, Some(WordOr::Word(_)))
            && let Some(key) = config.key_that_needs_caller()
        {
            return Err(ConfigError::new("this needs the caller's token, and an anonymous server has none").at(key));
        }
        let connector = connector(config, context).at("credential")?;
        let backend = backend(&kind, &common, &SourceContext { connector: connector.clone(), ..context.clone() })?;
        let choice = Choice {
            source: config.name_at(position),
            prefix: common.prefix.to_owned(),
            max_name_length: context.server.max_name_length,
            include: common.include.cloned().map(Box::new),
            exclude: common.exclude.cloned().map(Box::new),
            unbound: common.unbound.cloned().map(Box::new),
        };
        let mut curation = Curation::new(common.overrides.clone(), common.bind.clone(), backend.preset_parameters());
        curation.is_for_one_caller = backend.tool_listing() == ToolListing::PerCaller;
        curation.connector = connector;
        curation.is_of_example = context.definition.origin.is_example();
        curation.naming = config.naming;
        for key in common.hidden {
            curation.hide(key);
        }
        curation.claim_headers = claim_headers(&config.claim_headers(), Vec::new())?;
        curation.drops_unwanted_outputs =
            config.openapi.is_some() && !config.output_schema && common.overrides.select_output_schemas();
        curation.polls = compile_polls(common.overrides)?;
        curation.is_pickable = common.pick_fields;
        curation.max_result_size = common.max_result_size;
        let instructions = match config.instructions {
            Some(true) => PassInstructions::Always,
            // A spec's description is written for people, and is mostly about signing in.
            None if matches!(kind, SourceKind::Mcp(_)) && context.server.instructions.is_none() => {
                PassInstructions::UnlessLocked
            }
            Some(false) | None => PassInstructions::Never,
        };
        Ok(Self {
            instructions,
            backend,
            curation: curation.into(),
            choice: choice.into(),
            spec_scopes: if config.scopes_from_spec { SpecScopes::Required } else { SpecScopes::Ignored },
            idle_settings: config.idle_settings().into(),
        })
    }

    pub fn name(&self) -> &str {
        &self.choice.source
    }

    /// What its connections are stored under, if it has any.
    pub fn connection_id(&self) -> Option<&str> {
        self.curation.connector.as_ref().map(|connector| &*connector.source)
    }

    pub fn feed(&self) -> Option<&Feed> {
        self.backend.feed()
    }

    /// `None` while the source has no handler yet.
    pub fn assemble(
        &self,
        server_id: &str,
        tools: Tools<'_>,
        lock: Option<&Lock>,
    ) -> Result<Option<AssembledSource>, ConfigError> {
        let current = match tools {
            Tools::Earlier(Revision { document: Some(document), .. }) => self.backend.with_document(document)?,
            Tools::Earlier(_) | Tools::Latest(_) => self.backend.current()?,
        };
        let Some(CurrentHandler { document, handler, warning }) = current else { return Ok(None) };
        let tools = match tools {
            _ if handler.tool_listing() != ToolListing::Changing => handler.tools_for(None),
            Tools::Latest(earlier) => handler.tools_for(None).or_else(|| earlier?.tools.clone()),
            Tools::Earlier(earlier) => earlier.tools.clone(),
        };
        let revision = Revision { document, tools: tools.clone() };
        let mut warnings = Vec::from_iter(warning);
        warnings.extend_from_slice(&self.idle_settings);
        if self.curation.has_bindings() && handler.prompts_and_resources().is_some() {
            let message = "bindings reach tools only, so grant this source's prompts and resources with care";
            warnings.push(ConfigError::new(message).at("bind"));
        }
        // The lock is for tools that someone else can change.
        let pinned = match lock {
            Some(lock) if self.feed().is_some_and(Feed::is_remote) => Some(lock.pinned(server_id, self.name())),
            _ => None,
        };
        let source = Source {
            tools,
            handler,
            curation: self.curation.clone(),
            choice: self.choice.clone(),
            spec_scopes: self.spec_scopes,
            instructions: self.instructions,
            pinned,
        };
        Ok(Some(AssembledSource { source, revision, warnings }))
    }
}
