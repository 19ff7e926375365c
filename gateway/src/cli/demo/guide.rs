//! What the demo prints: its addresses, its tokens, and commands to try.

use std::path::Path;

use serde_json::{Value, json};
use toolgate_core::caller::now;
use toolgate_upstream::credential::SigningKeys;

use crate::cli::CommandResult;
use crate::cli::serve::Serving;

const TOKEN_LIFETIME_SECONDS: u64 = 24 * 3600;

pub fn guide(serving: &Serving, issuer: &SigningKeys, config_path: &Path) -> CommandResult<String> {
    let public_url = serving.gateway.snapshot.load().settings.public_url.clone();
    let acme = format!("{public_url}/server/acme");
    let globex = format!("{public_url}/server/globex");
    let console = serving.admin_address.map(|address| format!("http://{address}/")).unwrap_or_default();
    let config_path = config_path.display();

    let acme_writer = issuer.sign(claims(&acme, "acme", "acme-writer", "orders:read orders:write"))?;
    let acme_reader = issuer.sign(claims(&acme, "acme", "acme-reader", "orders:read"))?;
    let globex_reader = issuer.sign(claims(&globex, "globex", "globex-reader", "orders:read"))?;

    let order = json!({"body": {"item": "Rocket skates", "total": 120}});
    let list_orders = curl_command(&acme, &acme_writer, "listOrders", json!({}));
    let write_as_reader = curl_command(&acme, &acme_reader, "createOrder", order);
    let cross_tenant = curl_command(&acme, &globex_reader, "listOrders", json!({}));
    let headers = json!({"Authorization": format!("Bearer {acme_writer}")});
    let client = json!({"mcpServers": {"acme": {"type": "http", "url": acme, "headers": headers}}});
    Ok(format!(
        "toolgate is serving two tenants of one sample API. Ctrl-C stops it.

  {acme}      reads, writes and refunds
  {globex}    reads only, under other names
  {console}    the console
  {config_path}    the configuration; edit it and the change applies

Tokens, good for a day:

  ACME_WRITER={acme_writer}
  ACME_READER={acme_reader}
  GLOBEX_READER={globex_reader}

List Acme's orders. The tenant comes from the token, so there is no argument for it:

  {list_orders}

A reader who tries to write is refused, and told which scope is missing:

  {write_as_reader}

Globex's token does not open Acme's server:

  {cross_tenant}

For an MCP client:

{client:#}

The audit log follows."
    ))
}

fn claims(audience: &str, tenant: &str, subject: &str, scope: &str) -> Value {
    json!({"sub": subject, "aud": audience, "exp": now() + TOKEN_LIFETIME_SECONDS, "tenant": tenant, "scope": scope})
}

fn curl_command(url: &str, token: &str, tool: &str, arguments: Value) -> String {
    let params = json!({"name": tool, "arguments": arguments});
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    format!(
        "curl -s {url} -w '\\n' -H 'Content-Type: application/json' -d '{request}' -H 'Authorization: Bearer {token}'"
    )
}
