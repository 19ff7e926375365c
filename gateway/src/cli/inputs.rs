//! The options that commands share, and loading what they name.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use toolgate_handlers::mcp::ListKind;
use toolgate_handlers::settings::{HttpUrl, SecretValue, nearest};
use toolgate_handlers::{Arguments, Caller, files, json};

use super::printable;
use crate::auth::{Rejection, VerifiedTokens};
use crate::config::Config;
use crate::kubernetes::manifests;
use crate::load::{Constants, Input, Loader, Modules};
use crate::serve::off_thread;
use crate::server::Server;
use crate::snapshot::{Entry, Origin, Snapshot};
use crate::stdio::Credentials;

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
        for (_, relay) in server.relays().filter(|(_, relay)| relay.is_per_caller() && caller.is_some()) {
            relay.list(ListKind::Tools, caller, Duration::ZERO).await?;
        }
        Ok(server.for_caller(caller))
    }

    /// As [`Loaded::server`], and says if one of its sources is down.
    pub fn server_to_use(&self, id: Option<&str>) -> Result<(Arc<Server>, &Origin), String> {
        let (server, origin) = self.server(id)?;
        if let Some(problem) = self.snapshot.servers.get(&server.profile.id).and_then(|entry| entry.problem.as_ref()) {
            eprintln!("warning: {}", printable(problem));
        }
        Ok((server, origin))
    }

    /// The server `id`, or the only one.
    pub fn server(&self, id: Option<&str>) -> Result<(Arc<Server>, &Origin), String> {
        let mut all = self.snapshot.servers.values();
        if let Some(why) = self.turned_away().next().filter(|_| self.snapshot.servers.is_empty()) {
            return Err(why);
        }
        let entry = match (id, all.next(), all.next()) {
            (Some(id), ..) => self.snapshot.servers.get(id).ok_or_else(|| {
                format!(
                    "there is no server `{id}`.{}",
                    nearest(id, self.input.config.servers.keys().map(String::as_str))
                )
            })?,
            (None, Some(only), None) => only,
            (None, None, _) => return Err("the configuration has no servers".into()),
            (None, ..) => {
                let some: Vec<&str> = self.loader.ids().take(10).map(|id| &**id).collect();
                return Err(format!("there are several servers; name one with --server, such as: {}", some.join(", ")));
            }
        };
        let server = entry
            .server
            .clone()
            .ok_or_else(|| entry.problem.as_deref().unwrap_or("the server did not load").to_owned())?;
        Ok((server, &entry.origin))
    }
}

#[derive(Args)]
pub struct Target {
    #[command(flatten)]
    pub inputs: Inputs,
    /// The server's id, if there are several.
    #[arg(long, short, value_name = "ID")]
    pub server: Option<String>,
}

#[derive(Args)]
pub struct Identity {
    /// The caller's access token, or @FILE.
    #[arg(long, env = "TOOLGATE_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// In place of a token: the caller's claims as JSON, or @FILE. `iss`, `aud`, `sub` and `exp` may be left out.
    #[arg(long, value_name = "JSON")]
    claims: Option<String>,
}

impl Identity {
    pub fn is_given(&self) -> bool {
        self.token.is_some() || self.claims.is_some()
    }

    pub fn is_by_claims(&self) -> bool {
        self.claims.is_some()
    }

    /// The caller, as `server` would take them; `None` if it is anonymous.
    pub async fn admit(&self, server: &Server) -> Result<Result<Option<Arc<Caller>>, Rejection>, String> {
        let Some(guard) = &server.profile.guard else { return Ok(Ok(None)) };
        let admitted = match (&self.claims, &self.token) {
            (Some(claims), _) => guard.admit_claims(parse_claims(claims)?),
            (None, Some(token)) => {
                guard.admit(text_or_file(token)?.trim().trim_start_matches("Bearer "), &VerifiedTokens::default()).await
            }
            (None, None) => return Err("this server needs a caller; give --token or --claims".into()),
        };
        Ok(admitted.map(Some))
    }

    /// For a caller who stays. A token from a file is followed as the file changes.
    pub fn credentials(&self) -> Result<Credentials, String> {
        Ok(match (&self.claims, &self.token) {
            (Some(claims), _) => Credentials::Claims(parse_claims(claims)?),
            (None, Some(token)) => {
                let token = token.strip_prefix('@').map_or_else(
                    || SecretValue::fixed(token, "the token"),
                    |path| SecretValue::from_file(path.as_ref()),
                );
                Credentials::Token(token.map_err(|mistake| mistake.message)?)
            }
            (None, None) => Credentials::None,
        })
    }

    pub async fn caller(&self, server: &Server) -> Result<Option<Arc<Caller>>, String> {
        self.admit(server).await?.map_err(|rejection| format!("{}: {}", rejection.check.fault(), rejection.detail))
    }
}

#[derive(Args)]
pub struct CallArguments {
    #[command(flatten)]
    pub target: Target,
    #[command(flatten)]
    pub identity: Identity,
    /// The tool's name.
    pub tool: String,
    /// Its arguments as a JSON object, or @FILE.
    #[arg(default_value = "{}")]
    pub arguments: String,
}

pub fn parse_arguments(text: &str, max_depth: usize) -> Result<Arguments, String> {
    Arguments::parse(&text_or_file(text)?.into(), max_depth)
        .map_err(|error| format!("the arguments must be a JSON object: {error}"))
}

fn parse_claims(text: &str) -> Result<serde_json::Value, String> {
    serde_json::from_str(&text_or_file(text)?).map_err(|error| format!("--claims is not JSON: {error}"))
}

fn text_or_file(text: &str) -> Result<String, String> {
    match text.strip_prefix('@') {
        Some(path) => Ok(json::yaml::decode(&files::read(path.as_ref(), 256 << 20)?)?.into_owned()),
        None => Ok(text.to_owned()),
    }
}
