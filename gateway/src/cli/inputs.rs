//! The options that commands share, and loading what they name.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use toolgate_core::Caller;
use toolgate_core::settings::{HttpUrl, nearest};

use super::printable;
use crate::cli::serve::off_thread;
use crate::config::Config;
use crate::load::kubernetes::manifests;
use crate::load::{Constants, Input, Loader, Modules};
use crate::state::{Entry, Origin, Server, Snapshot};

const MAX_SUGGESTED_IDS: usize = 10;

#[derive(Args)]
#[command(group = clap::ArgGroup::new("input").args(["config", "openapi"]).required(true))]
pub struct Inputs {
    /// The configuration file.
    #[arg(long, short, value_name = "FILE")]
    config: Option<PathBuf>,
    /// In place of a configuration: one anonymous server, `default`, with this spec.
    #[arg(long, value_name = "FILE_OR_URL")]
    openapi: Option<String>,
    /// With --openapi, where the API is.
    #[arg(long, value_name = "URL", conflicts_with = "config", value_parser = |text: &str| HttpUrl::try_from(text.to_owned()))]
    base_url: Option<HttpUrl>,
    /// Not for `serve` or `stdio`: McpServer resources, with their ConfigMaps and Secrets, as `kubectl` takes or prints them.
    #[arg(long, value_name = "FILE", conflicts_with = "openapi")]
    resources: Vec<PathBuf>,
    #[arg(skip)]
    pub modules: Modules,
    #[arg(skip)]
    pub ignores_lock: bool,
}

impl Inputs {
    pub fn has_resources(&self) -> bool {
        !self.resources.is_empty()
    }

    /// `around` is the configuration that a lone spec is put in.
    pub fn read(self, around: Config) -> Result<Input, String> {
        match (self.config, self.openapi) {
            _ if !self.resources.is_empty() => {
                Err("--resources is not for serving; resources come from the cluster".into())
            }
            (Some(path), _) => Input::read(&path),
            (None, spec) => Ok(Input::of_spec(&spec.unwrap_or_default(), self.base_url, around)),
        }
    }

    pub async fn load(mut self, only: Option<String>, needs_secrets: bool) -> Result<Loaded, String> {
        let resources = manifests::read(&std::mem::take(&mut self.resources), needs_secrets)?;
        let (modules, ignores_lock, input) = (self.modules.clone(), self.ignores_lock, self.read(Config::default())?);
        let constants = Constants { modules, ignores_lock, ..Constants::new(&input.config, needs_secrets) };
        let mut loader = Loader::new(input.clone(), constants, only)?;
        let loader = off_thread(move || loader.load_all(resources).map(|()| loader)).await?;
        Ok(Loaded { snapshot: loader.snapshot(), loader, input })
    }
}

pub struct Loaded {
    pub input: Input,
    pub loader: Loader,
    pub snapshot: Snapshot,
}

impl Loaded {
    /// Why each resource that has no server id has none.
    pub fn turned_away(&self) -> impl Iterator<Item = String> {
        let why = |it: &Entry| format!("{}: {}", it.origin.locate("", &[]), it.problem.as_deref().unwrap_or_default());
        self.snapshot.turned_away.iter().map(why)
    }

    /// The server with the tools that its upstreams list for `caller`, where that depends on the caller.
    pub async fn for_caller(server: &Arc<Server>, caller: Option<&Arc<Caller>>) -> Result<Arc<Server>, String> {
        for (_, relay) in server.changing().filter(|(_, relay)| {
            relay.tool_listing() == toolgate_core::handler::ToolListing::PerCaller && caller.is_some()
        }) {
            relay.refresh_tools(caller, Duration::ZERO).await.map_err(|error| error.0)?;
        }
        Ok(server.for_caller(caller))
    }

    /// As [`Loaded::server`], and says if one of its sources is down.
    pub fn server_to_use(&self, id: Option<&str>) -> Result<(Arc<Server>, &Origin), ServerChoiceError> {
        let (server, origin) = self.server(id)?;
        if let Some(problem) = self.snapshot.servers.get(&server.profile.id).and_then(|entry| entry.problem.as_ref()) {
            eprintln!("warning: {}", printable(problem));
        }
        Ok((server, origin))
    }

    /// The server `id`, or the only one.
    pub fn server(&self, id: Option<&str>) -> Result<(Arc<Server>, &Origin), ServerChoiceError> {
        if self.snapshot.servers.is_empty()
            && let Some(problem) = self.turned_away().next()
        {
            return Err(ServerChoiceError::NotLoaded { problem });
        }
        let entry = match id {
            Some(id) => self.entry(id)?,
            None => self.only_entry()?,
        };
        let Some(server) = &entry.server else {
            let problem = entry.problem.as_deref().unwrap_or("the server did not load").to_owned();
            return Err(ServerChoiceError::NotLoaded { problem });
        };
        Ok((server.clone(), &entry.origin))
    }

    fn entry(&self, id: &str) -> Result<&Entry, ServerChoiceError> {
        self.snapshot.servers.get(id).ok_or_else(|| ServerChoiceError::Unknown {
            id: id.to_owned(),
            suggestion: nearest(id, self.input.config.servers.keys().map(String::as_str)),
        })
    }

    fn only_entry(&self) -> Result<&Entry, ServerChoiceError> {
        if self.snapshot.servers.len() > 1 {
            let ids = self.loader.ids().take(MAX_SUGGESTED_IDS).map(|id| id.to_string()).collect();
            return Err(ServerChoiceError::Several { ids });
        }
        self.snapshot.servers.values().next().ok_or(ServerChoiceError::NoServers)
    }
}

/// Why a command has no server to work with.
#[derive(Debug, thiserror::Error)]
pub enum ServerChoiceError {
    #[error("there is no server `{id}`.{suggestion}")]
    Unknown { id: String, suggestion: String },
    #[error("the configuration has no servers")]
    NoServers,
    /// `ids` are the first few, in the order of the configuration.
    #[error("there are several servers; name one with --server, such as: {}", ids.join(", "))]
    Several { ids: Vec<String> },
    #[error("{problem}")]
    NotLoaded { problem: String },
}

// TEMPORARY
impl ServerChoiceError {
    #[allow(dead_code)]
    pub fn replace(&self, from: &str, to: &str) -> String {
        self.to_string().replace(from, to)
    }
}

// TEMPORARY
impl From<ServerChoiceError> for String {
    fn from(error: ServerChoiceError) -> Self {
        error.to_string()
    }
}

#[derive(Args)]
pub struct ServerChoice {
    #[command(flatten)]
    pub inputs: Inputs,
    /// The server's id, if there are several.
    #[arg(long, short, value_name = "ID")]
    pub server: Option<String>,
}
