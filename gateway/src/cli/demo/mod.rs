//! `toolgate demo`: a real API, a throwaway issuer and an ordinary configuration, all on loopback.

mod api;

use std::net::Ipv4Addr;

use serde_json::json;
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use toolgate_core::caller::now;
use toolgate_core::crypto::{hex, random};
use toolgate_upstream::credential::SigningKeys;

use crate::cli::say;
use crate::cli::serve::Serving;
use crate::load::Input;
use crate::transport::http::Listener;

const USUAL_PORT: u16 = 8080;

pub async fn start(port: Option<u16>) -> Result<(Serving, TempDir), String> {
    let failed = |error: std::io::Error| format!("cannot set the demo up: {error}");
    let (socket, api_token) =
        (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(failed)?, hex(&random::<16>()));
    let api_address = socket.local_addr().map_err(failed)?.to_string();
    let service = api::Orders::new(&api_token);
    tokio::spawn(
        Listener { service, tls: None, closing: CancellationToken::new(), tasks: TaskTracker::new() }.run(socket),
    );

    let is_free = || std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, USUAL_PORT)).is_ok();
    let port = port.unwrap_or_else(|| if is_free() { USUAL_PORT } else { 0 });
    let issuer = SigningKeys::throwaway("https://issuer.demo.invalid")?;
    let config = include_str!("toolgate.yaml").replace("@PORT@", &port.to_string()).replace("@API@", &api_address);
    let folder = tempfile::Builder::new().prefix("toolgate-demo-").tempdir().map_err(failed)?;
    let files = [
        ("toolgate.yaml", &*config),
        ("orders.yaml", include_str!("orders.yaml")),
        ("jwks.json", issuer.published()),
        ("api-token", &api_token),
        ("state-key", &hex(&random::<32>())),
    ];
    files.iter().try_for_each(|(name, text)| std::fs::write(folder.path().join(name), text)).map_err(failed)?;

    let path = folder.path().join("toolgate.yaml");
    let serving = Serving::start(Input::read(&path)?, Default::default()).await?;
    say!("{}", guide(&serving, &issuer, &path.display().to_string())?);
    Ok((serving, folder))
}

fn guide(serving: &Serving, issuer: &SigningKeys, config_path: &str) -> Result<String, String> {
    let base = serving.gateway.snapshot.load().settings.public_url.clone();
    let (acme, globex) = (format!("{base}/server/acme"), format!("{base}/server/globex"));
    let console = serving.admin_address.map(|address| format!("http://{address}/")).unwrap_or_default();
    let token = |tenant: &str, subject: &str, scope: &str| {
        issuer.sign(json!({"sub": subject, "aud": format!("{base}/server/{tenant}"), "exp": now() + 24 * 3600, "tenant": tenant, "scope": scope}))
    };
    let writer = token("acme", "acme-writer", "orders:read orders:write")?;
    let (reader, outsider) =
        (token("acme", "acme-reader", "orders:read")?, token("globex", "globex-reader", "orders:read")?);
    let curl = |token: &str, tool: &str, arguments| {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}});
        format!(
            "curl -s {acme} -w '\\n' -H 'Content-Type: application/json' -d '{request}' -H 'Authorization: Bearer {token}'"
        )
    };
    let (list, order) =
        (curl(&writer, "listOrders", json!({})), json!({"body": {"item": "Rocket skates", "total": 120}}));
    let (write_as_reader, cross_tenant) =
        (curl(&reader, "createOrder", order), curl(&outsider, "listOrders", json!({})));
    let client = json!({"mcpServers": {"acme": {"type": "http", "url": acme, "headers": {"Authorization": format!("Bearer {writer}")}}}});
    Ok(format!(
        "toolgate is serving two tenants of one sample API. Ctrl-C stops it.

  {acme}      reads, writes and refunds
  {globex}    reads only, under other names
  {console}    the console
  {config_path}    the configuration; edit it and the change applies

Tokens, good for a day:

  ACME_WRITER={writer}
  ACME_READER={reader}
  GLOBEX_READER={outsider}

List Acme's orders. The tenant comes from the token, so there is no argument for it:

  {list}

A reader who tries to write is refused, and told which scope is missing:

  {write_as_reader}

Globex's token does not open Acme's server:

  {cross_tenant}

For an MCP client:

{client:#}

The audit log follows."
    ))
}
