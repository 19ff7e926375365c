//! What the demo prints: its addresses, its keys, and commands to try. It fits 24 lines of 100 columns.

use std::path::Path;

use super::users::User;
use crate::cli::serve::Serving;

pub fn guide(serving: &Serving, keys: &[(&User, String)], config_path: &Path) -> String {
    let public_url = serving.gateway.snapshot.load().settings.public_url.clone();
    let console = serving.admin_address.map(|address| format!("http://{address}/")).unwrap_or_default();
    let config_path = config_path.display();
    let variable = |(user, key): &(&User, String)| format!("{}={key}", user.subject.to_uppercase().replace('-', "_"));
    let variables = keys.iter().map(variable).collect::<Vec<_>>().join("\n  ");
    format!(
        r#"toolgate is serving two tenants of one sample API. Ctrl-C stops it.

Paste this URL into an MCP client and sign in. The tools and the orders differ by user.
  {public_url}/server/orders

Or paste this into a shell: orders with an email redacted, two refusals, and a refund to approve.
  {variables}
  call() {{ curl -s {public_url}/server/$1 -w '\n' -H "Authorization: Bearer $2" \
    -H 'Content-Type: application/json' -d '{{"jsonrpc":"2.0","id":1,"method":"tools/call",
    "params":{{"name":"'$3'","arguments":{{'$4'}}}}}}'; }}
  call acme $ACME_WRITER listOrders
  call acme $ACME_READER createOrder
  call acme $GLOBEX_READER listOrders
  call acme $ACME_WRITER refundOrder '"id":2,"body":{{"amount":600}}'

  {public_url}/approvals        approve it as acme-manager, then send the refund again
  {public_url}/                 the home page: a user's servers, and how to add them
  {public_url}/server/acme      Acme's own server
  {public_url}/server/globex    Globex's, which only reads, under other names
  {console}                the console
  {config_path}    the configuration; edits apply at once
The audit log follows."#
    )
}
