//! `toolgate demo`: a real API, a throwaway issuer and an ordinary configuration, all on loopback.

mod api;
mod guide;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;

use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use toolgate_core::crypto::{hex, random};
use toolgate_upstream::credential::SigningKeys;

use crate::cli::serve::Serving;
use crate::cli::{CommandResult, say};
use crate::load::{Input, Modules};
use crate::transport::http::Listener;

const DEFAULT_PORT: u16 = 8080;

#[derive(Debug, thiserror::Error)]
#[error("cannot set the demo up: {0}")]
pub struct SetupError(#[from] io::Error);

/// A temporary folder for the demo's configuration.
pub fn create_folder() -> Result<TempDir, SetupError> {
    Ok(tempfile::Builder::new().prefix("toolgate-demo-").tempdir()?)
}

/// Starts the API, writes a configuration for it into `folder`, serves that, and prints how to use it.
pub async fn start(port: Option<u16>, folder: &Path) -> CommandResult<Serving> {
    let api_token = hex(&random::<16>());
    let api_address = start_api(&api_token).await?;
    let port = port.unwrap_or_else(default_or_any_port);
    let issuer = SigningKeys::ephemeral("https://issuer.demo.invalid")?;
    let config =
        include_str!("toolgate.yaml").replace("@PORT@", &port.to_string()).replace("@API@", &api_address.to_string());
    let files = [
        ("toolgate.yaml", config.as_str()),
        ("orders.yaml", include_str!("orders.yaml")),
        ("jwks.json", issuer.published()),
        ("api-token", &api_token),
        ("state-key", &hex(&random::<32>())),
    ];
    for (name, text) in files {
        std::fs::write(folder.join(name), text).map_err(SetupError)?;
    }

    let config_path = folder.join("toolgate.yaml");
    let serving = Serving::start(Input::read(&config_path)?, Modules::default()).await?;
    say!("{}", guide::guide(&serving, &issuer, &config_path)?);
    Ok(serving)
}

async fn start_api(token: &str) -> Result<SocketAddr, SetupError> {
    let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = socket.local_addr()?;
    let service = api::OrdersApi::new(token);
    let listener = Listener { service, tls: None, closing: CancellationToken::new(), tasks: TaskTracker::new() };
    tokio::spawn(listener.run(socket));
    Ok(address)
}

/// The default port if it is free, and otherwise 0, for which the system picks one.
fn default_or_any_port() -> u16 {
    let is_free = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, DEFAULT_PORT)).is_ok();
    if is_free { DEFAULT_PORT } else { 0 }
}
