//! Getting a role's temporary keys from AWS STS, by `AssumeRoleWithWebIdentity`.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderValue;
use http::header::ACCEPT;
use jiff::Timestamp;
use toolgate_core::settings::{At, ConfigError, HttpUrl, SecretValue};

use super::cache::TokenEntry;
use super::context::CredentialContext;
use super::error::TokenError;
use super::oauth_client::ask_for_token;
use super::settings::{AwsSigV4, WebIdentity};
use crate::client::Client;
use crate::message::{Outgoing, Reply};
use crate::sigv4::AwsKeys;

/// What STS grants unless it is asked for more.
const MAX_LIFETIME: Duration = Duration::from_secs(3600);
const MAX_CODE_BYTES: usize = 40;

pub(super) struct Sts {
    client: Arc<Client>,
    url: HttpUrl,
    role_arn: String,
    session_name: String,
    token: SecretValue,
}

impl Sts {
    pub fn new(
        settings: &AwsSigV4,
        identity: &WebIdentity,
        context: &CredentialContext<'_>,
    ) -> Result<Self, ConfigError> {
        if settings.access_key_id.is_some() || settings.secret_access_key.is_some() || settings.session_token.is_some()
        {
            return Err(ConfigError::new("give either keys or this, and not both"));
        }
        if !identity.role_arn.starts_with("arn:") {
            return Err(ConfigError::new("write it as in arn:aws:iam::123456789012:role/NAME").at("role_arn"));
        }
        let session_name = identity.session_name.as_deref().unwrap_or("toolgate");
        let is_allowed = |character: char| character.is_ascii_alphanumeric() || "_+=,.@-".contains(character);
        if !(2..=64).contains(&session_name.len()) || !session_name.chars().all(is_allowed) {
            return Err(ConfigError::new("this is 2 to 64 letters, digits and `_+=,.@-`").at("session_name"));
        }
        Ok(Self {
            client: context.clients.get(&identity.tls, identity.proxy.as_ref(), context.environment)?,
            url: identity.sts_url.clone().map_or_else(|| regional_url(&settings.region), Ok)?,
            role_arn: identity.role_arn.clone(),
            session_name: session_name.to_owned(),
            token: context.environment.identity_token(&identity.token_file).at("token_file")?,
        })
    }

    pub async fn assume_role(&self) -> Result<TokenEntry, TokenError> {
        let token = self.token.expose();
        let fields = [
            ("Action", "AssumeRoleWithWebIdentity"),
            ("Version", "2011-06-15"),
            ("RoleArn", &self.role_arn),
            ("RoleSessionName", &self.session_name),
            ("WebIdentityToken", &token),
        ];
        let mut request = Outgoing::form(&self.url, &fields);
        request.headers.insert(ACCEPT, HeaderValue::from_static("text/xml"));
        read_keys(&ask_for_token(&self.client, request).await.map_err(TokenError::NoReply)?)
    }
}

fn regional_url(region: &str) -> Result<HttpUrl, ConfigError> {
    let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
    HttpUrl::try_from(format!("https://sts.{region}.{domain}/"))
}

fn read_keys(reply: &Reply) -> Result<TokenEntry, TokenError> {
    let xml = str::from_utf8(&reply.body).unwrap_or_default();
    if !reply.status.is_success() {
        // Only the code is passed on, because the message may quote the token.
        let is_code = |code: &&str| code.len() <= MAX_CODE_BYTES && code.bytes().all(|byte| byte.is_ascii_alphabetic());
        let code = element(xml, "Code").filter(is_code).unwrap_or("no error code");
        return Err(TokenError::Refused { status: reply.status, code: code.to_owned() });
    }
    let credentials = element(xml, "Credentials").ok_or(TokenError::MissingKeys)?;
    let field = |name| element(credentials, name).ok_or(TokenError::MissingKeys);
    let keys = AwsKeys {
        id: field("AccessKeyId")?,
        secret: field("SecretAccessKey")?,
        session_token: Some(field("SessionToken")?),
    };
    let expiration: Timestamp = field("Expiration")?.parse().map_err(|_| TokenError::MissingKeys)?;
    let lifetime =
        Duration::try_from(expiration.duration_since(Timestamp::now())).unwrap_or_default().min(MAX_LIFETIME);
    // AWS answers expired keys with a 403, which drops no token. So they are renewed minutes early, in case clocks differ.
    Ok(TokenEntry::token(&keys.join(), lifetime - lifetime / 10, None))
}

/// The content of the first element of this name. Those that are read have no attributes, and nothing to escape.
fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = xml.split_once(&format!("<{name}>"))?;
    let (content, _) = rest.split_once(&format!("</{name}>"))?;
    Some(content.trim()).filter(|content| !content.is_empty())
}
