//! A source with `mcp` or `command`: another MCP server, at a URL or as a child process.

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::json;
use toolgate_core::handler::ToolListing;
use toolgate_core::json::weight::NodeLimits;
use toolgate_core::memory::{Amount, Share};
use toolgate_core::settings::{At, ConfigError, WordOr};
use toolgate_core::{Handler, Tool};
use toolgate_mcp::{
    Accounts, Address, Command, McpHandler, Protocol, SchemaForm, SchemaSettings, ServerRequests, Shares,
};
use toolgate_upstream::HeaderSetting;

use super::backend::{Backend, CurrentHandler};
use super::context::SourceContext;
use crate::config::{CommonSettings, McpAddress, McpSettings, SourceConfig};
use crate::limits::capacity;
use crate::load::constants::Sessions;
use crate::load::feeds::{Feed, ListingFollower};

/// What the cached lists of all MCP servers may hold.
const LISTS_LIMIT: Amount = Amount { bytes: 256 << 20, requests: 0 };

pub struct McpBackend {
    /// It connects, or starts its child, only when it is first asked for something.
    handler: Arc<dyn Handler>,
    feed: Feed,
}

impl McpBackend {
    pub fn new(
        settings: &McpSettings<'_>,
        common: &CommonSettings<'_>,
        context: &SourceContext<'_>,
    ) -> Result<Self, ConfigError> {
        let address = match settings.address {
            McpAddress::Url { url, http } => {
                Address::Url(url.clone(), context.upstream(Some(url), &http, common)?.into(), accounts(common, context))
            }
            McpAddress::Command { words, env } => Address::Command(command(words, env, context)?),
        };
        let limits = context.limits(common)?;
        let form = if settings.verbatim_schemas { SchemaForm::Verbatim } else { SchemaForm::Plain };
        let schemas = SchemaSettings { form, limits: NodeLimits::new(context.settings.limits.spec_size.0) };
        let refresh = settings.refresh.interval();
        let has_sessions = context.server.sessions.is_some() || context.constants.sessions == Sessions::Always;
        let requests = if has_sessions { ServerRequests::Relayed } else { ServerRequests::Refused };
        let handler = Arc::new(McpHandler::new(
            address,
            &context.definition.id,
            limits,
            schemas,
            refresh,
            Protocol { revision: settings.revision, requests },
            shares(context),
        ));
        let follower = ListingFollower { handler: handler.clone(), changes: handler.tool_changes(), refresh };
        Ok(Self { handler, feed: Feed::new(Arc::new(follower)) })
    }
}

impl Backend for McpBackend {
    fn current(&self) -> Result<Option<CurrentHandler>, ConfigError> {
        Ok(Some(CurrentHandler { document: None, handler: self.handler.clone(), warning: None }))
    }

    fn feed(&self) -> Option<&Feed> {
        Some(&self.feed)
    }

    fn tool_listing(&self) -> ToolListing {
        self.handler.tool_listing()
    }
}

/// Ends the child processes of all sources, before the process exits.
pub async fn stop_children() {
    toolgate_mcp::stop_children().await;
}

/// `None` unless each person connects their own account.
fn accounts(common: &CommonSettings<'_>, context: &SourceContext<'_>) -> Option<Accounts> {
    let connector = context.connector.clone()?;
    let has_same_tool = |source: &&SourceConfig| {
        source.mcp.is_some()
            && source.prefix == common.prefix
            && source.credential.as_ref().is_some_and(|credential| credential.is_connection())
    };
    let mut name = "connect_account".to_owned();
    if context.server.sources.iter().filter(has_same_tool).count() > 1 {
        name = format!("{name}_{}", connector.source);
    }
    let description = format!(
        "Gives the link at which the user connects their own account at {}. That service's tools are listed only \
         after that, so call this first when the user wants anything of it.",
        connector.host()
    );
    let mut tool = Tool::new(&name, &description, &json!({"type": "object"}));
    tool.annotations.insert("readOnlyHint".to_owned(), true.into());
    Some(Accounts::new(connector, tool))
}

fn shares(context: &SourceContext<'_>) -> Shares {
    let SourceContext { constants, stats, settings, .. } = context;
    let limit = capacity(&settings.limits);
    let messages = Share { pool: constants.memory.clone(), server: stats.memory.clone(), caller: None, limit };
    let pool = constants.caches.lists.clone();
    Shares { messages, lists: Share { pool, server: stats.cached_lists.clone(), caller: None, limit: LISTS_LIMIT } }
}

fn command(
    words: &[String],
    env: &IndexMap<String, HeaderSetting>,
    context: &SourceContext<'_>,
) -> Result<Command, ConfigError> {
    let Some((program, arguments)) = words.split_first() else {
        return Err(ConfigError::new("name a program").at("command"));
    };
    let mut environment = Vec::with_capacity(env.len());
    for (name, setting) in env {
        let value = match setting {
            WordOr::Word(text) => WordOr::Word(text.clone()),
            WordOr::Other(secret) => WordOr::Other(context.environment.secret(secret).at(name).at("env")?),
        };
        environment.push((name.clone(), value));
    }
    // A bare name is looked for on the PATH.
    let program =
        if program.contains(std::path::is_separator) { context.folder.join(program) } else { PathBuf::from(program) };
    Ok(Command { program, arguments: arguments.to_vec(), folder: context.folder.to_owned(), environment })
}
