//! An authorization server's metadata (RFC 8414, OpenID Connect Discovery).

use serde_json::Value;
use toolgate_core::json;
use toolgate_core::settings::HttpUrl;

use super::error::{DiscoveryError, quoted, unusable};
use super::fetch::{at_path, first_document, trimmed_path};
use super::hosts::Hosts;

pub(super) struct Metadata {
    /// As the server writes it, and so as `iss` must be.
    pub issuer: String,
    pub authorize_url: HttpUrl,
    pub token_url: HttpUrl,
    pub revoke_url: Option<HttpUrl>,
    /// An unusable one matters only to a gateway that has to register.
    pub register_url: Option<Result<HttpUrl, DiscoveryError>>,
    /// How clients may authenticate at `token_url`. Empty if it does not say.
    pub auth_methods: Vec<String>,
    pub takes_client_documents: bool,
    pub always_sends_iss: bool,
    pub has_offline_access: bool,
}

impl Metadata {
    pub async fn fetch(hosts: &Hosts, issuer: &str) -> Result<Self, DiscoveryError> {
        let url = hosts.url("authorization_servers", issuer)?;
        let path = trimmed_path(&url);
        let mut urls = vec![
            at_path(&url, &format!("/.well-known/oauth-authorization-server{path}")),
            at_path(&url, &format!("/.well-known/openid-configuration{path}")),
            at_path(&url, &format!("{path}/.well-known/openid-configuration")),
        ];
        urls.dedup();
        match first_document(hosts, &urls).await? {
            Some(document) => Self::read(&document, issuer, hosts),
            None => Err(unusable(format!("{} has no metadata; give `authorize_url` and `token_url`", quoted(issuer)))),
        }
    }

    fn read(document: &Value, expected: &str, hosts: &Hosts) -> Result<Self, DiscoveryError> {
        let issuer = document["issuer"].as_str().unwrap_or_default();
        if !is_same_issuer(issuer, expected) {
            return Err(unusable(format!("the metadata of {} has the `issuer` {}", quoted(expected), quoted(issuer))));
        }
        let lists = |name: &str, wanted: &str| json::strings(&document[name]).any(|value| value == wanted);
        if !lists("code_challenge_methods_supported", "S256") {
            return Err(unusable(format!("{} does not offer PKCE with S256", quoted(issuer))));
        }
        let endpoint = |name: &str| Some(hosts.url(name, document[name].as_str()?));
        let required =
            |name: &str| endpoint(name).unwrap_or_else(|| Err(unusable(format!("{} has no `{name}`", quoted(issuer)))));
        Ok(Self {
            issuer: issuer.to_owned(),
            authorize_url: required("authorization_endpoint")?,
            token_url: required("token_endpoint")?,
            revoke_url: endpoint("revocation_endpoint").and_then(Result::ok),
            register_url: endpoint("registration_endpoint"),
            auth_methods: json::strings(&document["token_endpoint_auth_methods_supported"]).map(Into::into).collect(),
            takes_client_documents: document["client_id_metadata_document_supported"] == true,
            always_sends_iss: document["authorization_response_iss_parameter_supported"] == true,
            has_offline_access: lists("scopes_supported", "offline_access"),
        })
    }
}

/// A slash at the end leads to the same metadata, and URL libraries add one to a bare origin.
pub(super) fn is_same_issuer(one: &str, other: &str) -> bool {
    one.trim_end_matches('/') == other.trim_end_matches('/')
}
