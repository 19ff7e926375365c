//! `toolgate demo`: a real API, an identity provider and an ordinary configuration, all on loopback.

mod api;
mod guide;
mod provider;
mod users;

use std::io;
use std::net::Ipv4Addr;
use std::path::Path;

use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use toolgate_core::crypto::{hex, random};
use toolgate_upstream::credential::SigningKeys;

use self::provider::Provider;
use self::users::{USERS, User};
use crate::cli::serve::Serving;
use crate::cli::{CommandResult, say};
use crate::identity::{Directory, NewApiKey};
use crate::load::{Input, Modules};
use crate::store::database::ServerRef;
use crate::transport::http::{Listener, Service};

const DEFAULT_PORT: u16 = 8080;

#[derive(Debug, thiserror::Error)]
#[error("cannot set the demo up: {0}")]
pub struct SetupError(#[from] io::Error);

/// A temporary folder for the demo's configuration, secrets and database.
pub fn create_folder() -> Result<TempDir, SetupError> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    Ok(builder.prefix("toolgate-demo-").tempdir()?)
}

/// Starts the API and the provider, writes a configuration for them into `folder`, serves that, and prints how to use it.
pub async fn start(port: Option<u16>, folder: &Path) -> CommandResult<Serving> {
    let (api_token, client_secret) = (hex(&random::<16>()), hex(&random::<16>()));
    let (api_socket, api_url) = bind().await?;
    serve(api_socket, api::OrdersApi::new(&api_token));
    let (provider_socket, provider_url) = bind().await?;
    let signing_keys = SigningKeys::ephemeral(&provider_url)?;
    let config = include_str!("toolgate.yaml")
        .replace("@PORT@", &port.unwrap_or_else(default_or_any_port).to_string())
        .replace("@API@", &api_url)
        .replace("@PROVIDER@", &provider_url);
    let files = [
        ("toolgate.yaml", config.as_str()),
        ("orders.yaml", include_str!("orders.yaml")),
        ("jwks.json", signing_keys.published()),
        ("api-token", &api_token),
        ("client-secret", &client_secret),
        ("state-key", &hex(&random::<32>())),
    ];
    for (name, text) in files {
        std::fs::write(folder.join(name), text).map_err(SetupError)?;
    }

    let config_path = folder.join("toolgate.yaml");
    let serving = Serving::start(Input::read(&config_path)?, Modules::default(), folder).await?;
    serve(provider_socket, Provider::new(provider_url, signing_keys, client_secret, serving.gateway.clone()));
    let directory = serving.gateway.snapshot.load().settings.directory.clone();
    let keys = create_keys(&directory).await?;
    say!("{}", guide::guide(&serving, &keys, &config_path));
    Ok(serving)
}

/// The users' keys, each of which opens their tenant's own server.
async fn create_keys(directory: &Directory) -> CommandResult<Vec<(&'static User, String)>> {
    let mut keys = Vec::new();
    for user in &USERS {
        let Some(scopes) = user.scopes else { continue };
        let mut claims = user.claims();
        claims.insert("scope".to_owned(), scopes.into());
        let new = NewApiKey::new(ServerRef::in_files(user.tenant.into()), user.subject, claims, None)?;
        directory.database().insert_api_key(&new.row).await?;
        keys.push((user, new.key));
    }
    directory.catch_up().await?;
    Ok(keys)
}

/// A socket on any loopback port, and its URL.
async fn bind() -> Result<(TcpListener, String), SetupError> {
    let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let url = format!("http://{}", socket.local_addr()?);
    Ok((socket, url))
}

fn serve(socket: TcpListener, service: impl Service) {
    let listener = Listener { service, tls: None, closing: CancellationToken::new(), tasks: TaskTracker::new() };
    tokio::spawn(listener.run(socket));
}

/// The default port if it is free, and otherwise 0, for which the system picks one.
fn default_or_any_port() -> u16 {
    let is_free = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, DEFAULT_PORT)).is_ok();
    if is_free { DEFAULT_PORT } else { 0 }
}
