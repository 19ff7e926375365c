//! Finding out what the lock file would now hold.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use foldhash::HashMap;
use toolgate_core::handler::ToolListing;

use crate::catalogue::lock::{LockFile, LockedSource, LockedSources, LockedTool, LockedTools};
use crate::catalogue::{Catalogue, ContentKey};
use crate::cli::caller::Identity;
use crate::cli::inputs::{Inputs, Loaded};
use crate::cli::{CommandResult, printable};
use crate::load::{LockUse, Secrets};
use crate::state::Server;

const DEFAULT_FILE_NAME: &str = "toolgate.lock";

#[derive(Args)]
pub struct LockArguments {
    #[command(flatten)]
    pub inputs: Inputs,
    /// The lock file. The default is the configuration's `lock`, or else toolgate.lock beside it.
    #[arg(long, value_name = "FILE")]
    lock: Option<PathBuf>,
    /// For MCP upstreams that list their tools only to a caller. Without one, they stay as they are locked.
    #[command(flatten)]
    identity: Identity,
}

pub(super) struct Survey {
    /// Where the lock file is, or is to be.
    pub path: PathBuf,
    /// What the file holds, if it exists.
    pub locked: Option<LockFile>,
    /// What the file would hold if it were written now.
    pub current: LockFile,
    pub loaded: Loaded,
}

impl Survey {
    pub async fn take(arguments: LockArguments) -> CommandResult<Self> {
        let LockArguments { inputs, lock, identity } = arguments;
        let loaded = load_without_lock(inputs).await?;
        let path = lock.unwrap_or_else(|| default_path(&loaded));
        let locked = if path.exists() { Some(LockFile::read(&path)?) } else { None };
        let current = survey_servers(&loaded, &identity, locked.as_ref()).await?;
        Ok(Self { path, locked, current, loaded })
    }
}

async fn load_without_lock(mut inputs: Inputs) -> CommandResult<Loaded> {
    inputs.lock = LockUse::Ignored;
    let has_resources = inputs.has_resources();
    let loaded = inputs.load(None, Secrets::Optional).await?;
    if loaded.input.config.kubernetes.is_some() && !has_resources {
        eprintln!("note: McpServer resources are left out; give them with --resources");
    }
    for reason in loaded.turned_away() {
        eprintln!("note: left out {}", printable(&reason));
    }
    Ok(loaded)
}

fn default_path(loaded: &Loaded) -> PathBuf {
    let file = loaded.input.config.lock.clone().unwrap_or_else(|| DEFAULT_FILE_NAME.into());
    loaded.input.folder().join(file)
}

async fn survey_servers(loaded: &Loaded, identity: &Identity, locked: Option<&LockFile>) -> CommandResult<LockFile> {
    let mut current = LockFile::default();
    let mut recorder = ToolRecorder::default();
    let servers = &loaded.snapshot.servers;
    for (id, entry) in servers.built_at_load().chain(servers.examples()) {
        let template = entry.origin.template().and_then(|name| loaded.input.config.templates.get(name));
        // Such a tenant is locked as its template's example.
        if !entry.origin.is_example() && template.is_some_and(|template| template.shares_tools()) {
            continue;
        }
        let locked_sources = locked.and_then(|file| file.servers.get(&**id));
        // A source that is down would look as if it had lost its tools, so a server with a problem is not surveyed.
        if let Some(problem) = &entry.problem {
            if entry.origin.namespace().is_none() {
                return Err(format!("server {id}: {problem}").into());
            }
            // One tenant's resource must not keep the operator from locking the others.
            eprintln!("note: {id} does not load, and stays as it is locked. {}", printable(problem));
            if let Some(sources) = locked_sources {
                current.servers.insert(id.to_string(), sources.clone());
            }
            continue;
        }
        let (server, _) = loaded.server(Some(id))?;
        let server = as_listed_to(identity, server).await?;
        let sources = recorder.record_server(&server, locked_sources);
        if !sources.is_empty() {
            current.servers.insert(id.to_string(), sources);
        }
    }
    Ok(current)
}

/// The server with the tools that its upstreams list to `identity`, where that depends on the caller.
async fn as_listed_to(identity: &Identity, server: Arc<Server>) -> CommandResult<Arc<Server>> {
    let lists_per_caller =
        server.changing_sources().any(|source| source.handler.tool_listing() == ToolListing::PerCaller);
    if !identity.is_given() || !lists_per_caller {
        return Ok(server);
    }
    match identity.caller(&server).await {
        Ok(caller) => Ok(Loaded::for_caller(&server, caller.as_ref()).await?),
        Err(error) => {
            // One token is seldom good for every server, so this does not end the command.
            eprintln!("note: {} refuses this caller. {}", server.profile.id, printable(&error.to_string()));
            Ok(server)
        }
    }
}

/// Makes the records of served tools, once for all the tenants that share them.
#[derive(Default)]
struct ToolRecorder {
    sets: HashMap<ContentKey, Arc<LockedTools>>,
    /// The key is the id of a tool set and a position in it.
    records: HashMap<(u64, usize), Arc<LockedTool>>,
}

impl ToolRecorder {
    /// A source whose tools are not known keeps those that it has in `locked`.
    fn record_server(&mut self, server: &Server, locked: Option<&LockedSources>) -> LockedSources {
        let id = &server.profile.id;
        let mut sources = LockedSources::new();
        for source in &server.sources {
            let catalogue = &source.view.catalogue;
            let name = catalogue.source();
            let tools = if source.tools.is_some() && !source.awaits_connection() {
                self.record_catalogue(catalogue)
            } else {
                let whose = if source.awaits_connection() { " of a person who has connected" } else { "" };
                eprintln!("note: {id}/{name} lists its tools only to a caller; give --token{whose} to include them");
                let locked_source = locked.and_then(|sources| sources.get(name));
                locked_source.map(|source| source.tools.clone()).unwrap_or_default()
            };
            sources.insert(name.to_owned(), LockedSource { prefix: catalogue.prefix().to_owned(), tools });
        }
        sources
    }

    fn record_catalogue(&mut self, catalogue: &Catalogue) -> Arc<LockedTools> {
        let content = catalogue.content_key();
        if let Some(tools) = self.sets.get(&content) {
            return tools.clone();
        }
        let tools = catalogue.served().map(|(position, tool)| {
            let key = (catalogue.tool_set().id(), position);
            let record = self.records.entry(key).or_insert_with(|| Arc::new(LockedTool::of(tool)));
            (catalogue.unprefixed_name(position).to_owned(), record.clone())
        });
        let tools = Arc::new(tools.collect::<LockedTools>());
        self.sets.insert(content, tools.clone());
        tools
    }
}
