//! The options that commands share, and loading what they name.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use indexmap::IndexSet;
use toolgate_core::Caller;
use toolgate_core::handler::ToolListing;
use toolgate_core::settings::{HttpUrl, did_you_mean};

use super::printable;
use super::serve::off_thread;
use super::stored_tenants::add_stored_tenants;
use crate::config::Config;
use crate::load::kubernetes::manifests;
use crate::load::{Constants, DatabaseUse, Input, LoadError, LockUse, Modules, Secrets, Supervisor};
use crate::state::{Entry, Origin, Server, Snapshot, Source};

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
    #[arg(skip = LockUse::Enforced)]
    pub lock: LockUse,
    #[arg(skip = DatabaseUse::Unopened)]
    pub database: DatabaseUse,
}

impl Inputs {
    pub fn of_config(path: PathBuf, modules: Modules) -> Self {
        Self {
            config: Some(path),
            openapi: None,
            base_url: None,
            resources: Vec::new(),
            modules,
            lock: LockUse::Ignored,
            database: DatabaseUse::Unopened,
        }
    }

    pub fn has_resources(&self) -> bool {
        !self.resources.is_empty()
    }

    /// Reads the configuration for serving. `around` is the configuration that a lone spec is put in.
    pub fn read(self, around: Config) -> Result<Input, LoadError> {
        if self.has_resources() {
            return Err(LoadError::new("--resources is not for serving; resources come from the cluster"));
        }
        self.read_config(around)
    }

    fn read_config(&self, around: Config) -> Result<Input, LoadError> {
        match &self.config {
            Some(path) => Input::read(path),
            None => Ok(Input::of_spec(self.openapi.as_deref().unwrap_or_default(), self.base_url.clone(), around)),
        }
    }

    /// Loads the server `only`, or else all of them, and waits until every source has been tried.
    pub async fn load(self, only: Option<String>, secrets: Secrets) -> Result<Loaded, LoadError> {
        let resources = manifests::read(&self.resources, secrets).map_err(LoadError::new)?;
        let input = self.read_config(Config::default())?;
        let constants = Constants {
            modules: self.modules,
            lock: self.lock,
            database: self.database,
            ..Constants::new(&input.config, secrets)
        };
        let mut supervisor = Supervisor::new(&input, constants, only.clone())?;
        add_stored_tenants(&mut supervisor, &input, only.as_deref()).await;
        let supervisor = off_thread(move || {
            supervisor.load_all(resources)?;
            Ok(supervisor)
        });
        let supervisor = supervisor.await?;
        Ok(Loaded { input, snapshot: supervisor.snapshot(), supervisor })
    }
}

pub struct Loaded {
    pub input: Input,
    /// The sources are kept current for as long as this lives.
    pub supervisor: Supervisor,
    pub snapshot: Snapshot,
}

impl Loaded {
    /// Why each resource that has no server id has none.
    pub fn turned_away(&self) -> impl Iterator<Item = String> {
        self.snapshot.turned_away.iter().map(|entry| {
            let place = entry.origin.locate("", &[]);
            format!("{place}: {}", entry.problem.as_deref().unwrap_or_default())
        })
    }

    /// The server with the tools that its upstreams list for `caller`, where that depends on the caller.
    pub async fn for_caller(server: &Arc<Server>, caller: Option<&Arc<Caller>>) -> Result<Arc<Server>, LoadError> {
        if caller.is_some() {
            for Source { handler, .. } in server.changing_sources() {
                if handler.tool_listing() == ToolListing::PerCaller {
                    handler.refresh_tools(caller, Duration::ZERO).await.map_err(LoadError::new)?;
                }
            }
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
        self.snapshot.servers.get(id).or_else(|| self.snapshot.servers.example(id)).ok_or_else(|| {
            ServerChoiceError::Unknown {
                id: id.to_owned(),
                suggestion: did_you_mean(id, self.input.config.servers.keys().map(String::as_str)),
            }
        })
    }

    fn only_entry(&self) -> Result<&Entry, ServerChoiceError> {
        if self.snapshot.servers.len() > 1 {
            let in_main_file = self.input.config.servers.keys().map(String::as_str);
            let ids = in_main_file.chain(self.supervisor.ids().map(|id| &**id));
            let ids: IndexSet<&str> = ids.filter(|id| self.snapshot.servers.summary(id).is_some()).collect();
            let ids = ids.into_iter().take(MAX_SUGGESTED_IDS).map(str::to_owned).collect();
            return Err(ServerChoiceError::Several { ids });
        }
        self.entry(self.snapshot.servers.keys().next().ok_or(ServerChoiceError::NoServers)?)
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

#[derive(Args)]
pub struct ServerChoice {
    #[command(flatten)]
    pub inputs: Inputs,
    /// The server's id, if there are several.
    #[arg(long, short, value_name = "ID")]
    pub server: Option<String>,
}
