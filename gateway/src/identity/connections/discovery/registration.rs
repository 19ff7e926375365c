//! Dynamic client registration (RFC 7591).

use serde_json::{Value, json};
use toolgate_core::settings::HttpUrl;
use toolgate_upstream::credential::ClientAuth;
use url::Url;

use super::error::{DiscoveryError, quoted, unusable};
use super::fetch::post_json;
use super::hosts::Hosts;
use super::metadata::Metadata;
use crate::identity::directory::Registered;

const BASIC: &str = "client_secret_basic";
const POST: &str = "client_secret_post";
const NONE: &str = "none";
const MAX_CLIENT_ID_BYTES: usize = 4096;

/// How the gateway describes itself, in a registration and in its client ID metadata document.
pub(super) fn description(redirect_uri: &str, auth_method: &str) -> Value {
    let host = Url::parse(redirect_uri).ok().and_then(|url| url.host_str().map(str::to_owned)).unwrap_or_default();
    let is_local = matches!(host.as_str(), "localhost" | "127.0.0.1" | "[::1]");
    json!({
        "client_name": format!("toolgate at {host}"),
        "application_type": if is_local { "native" } else { "web" },
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": auth_method,
    })
}

/// How a secret is sent where nothing else says so. Basic is the default of RFC 8414.
pub(super) fn usual_auth(metadata: &Metadata) -> ClientAuth {
    if preferred_method(metadata) == Some(POST) { ClientAuth::Post } else { ClientAuth::Basic }
}

fn preferred_method(metadata: &Metadata) -> Option<&'static str> {
    let offered = &metadata.auth_methods;
    [BASIC, POST, NONE].into_iter().find(|method| offered.is_empty() || offered.iter().any(|it| it == method))
}

/// Returns the client with its id. `scopes` are all that the gateway may come to ask for, since some servers allow a
/// client no others.
pub(super) async fn register(
    hosts: &Hosts,
    metadata: &Metadata,
    url: &HttpUrl,
    redirect_uri: &str,
    scopes: &[String],
) -> Result<(String, Registered), DiscoveryError> {
    let refused = |cause: &str| unusable(format!("registering at {}: {cause}; give a `client_id`", url.0));
    let asked_method = preferred_method(metadata).ok_or_else(|| refused("it takes no secret and no public client"))?;
    let mut request = description(redirect_uri, asked_method);
    if !scopes.is_empty() {
        request["scope"] = scopes.join(" ").into();
    }
    let reply = post_json(hosts, url, &request).await?;
    let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    let text = |name: &str| body[name].as_str().filter(|text| !text.is_empty());
    let Some(client_id) = text("client_id").filter(|id| reply.status.is_success() && id.len() <= MAX_CLIENT_ID_BYTES)
    else {
        let [code, cause] = ["error", "error_description"].map(|name| quoted(text(name).unwrap_or_default()));
        return Err(refused(&format!("it answered {} without a client id ({code}, {cause})", reply.status)));
    };
    let (secret, auth) = match text("token_endpoint_auth_method").unwrap_or(asked_method) {
        BASIC => (text("client_secret"), ClientAuth::Basic),
        POST => (text("client_secret"), ClientAuth::Post),
        NONE => (None, ClientAuth::default()),
        other => return Err(refused(&format!("it chose the authentication method {}", quoted(other)))),
    };
    let registered = Registered {
        redirect_uri: redirect_uri.to_owned(),
        secret: secret.map(str::to_owned),
        auth,
        expires_at: body["client_secret_expires_at"].as_u64().filter(|at| *at > 0 && secret.is_some()),
    };
    Ok((client_id.to_owned(), registered))
}
