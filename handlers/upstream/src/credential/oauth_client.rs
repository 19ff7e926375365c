//! Posting to an authorization server as one of its clients.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::AUTHORIZATION;
use toolgate_core::settings::{HttpUrl, Period, SecretValue, Size};

use super::settings::ClientAuth;
use crate::client::Client;
use crate::failure::Failure;
use crate::headers::secret_header;
use crate::message::{Outgoing, Reply};
use crate::percent::encode_component;
use crate::places::Holder;

const TIMEOUT: Period = Period::seconds(10);
const MAX_REPLY: Size = Size::mebibytes(1);

/// The gateway as a client of one endpoint.
#[derive(Clone)]
pub struct OAuthClient {
    pub client: Arc<Client>,
    pub url: HttpUrl,
    pub id: String,
    /// A public client has none.
    pub secret: Option<SecretValue>,
    pub auth: ClientAuth,
}

impl OAuthClient {
    /// Posts a form that is safe to repeat.
    pub async fn post(&self, fields: &[(&str, &str)]) -> Result<Reply, Failure> {
        self.post_to(&self.url, fields).await
    }

    /// Like [`OAuthClient::post`], to another endpoint of the same server.
    pub(super) async fn post_to(&self, url: &HttpUrl, fields: &[(&str, &str)]) -> Result<Reply, Failure> {
        ask_for_token(&self.client, self.authenticated_form(url, fields)?).await
    }

    fn authenticated_form(&self, url: &HttpUrl, fields: &[(&str, &str)]) -> Result<Outgoing, Failure> {
        let Some(secret) = self.secret.as_ref().map(SecretValue::expose) else {
            return Ok(Outgoing::form(url, &[fields, &[("client_id", self.id.as_str())]].concat()));
        };
        match self.auth {
            ClientAuth::Post => {
                let login = [("client_id", self.id.as_str()), ("client_secret", &secret)];
                Ok(Outgoing::form(url, &[fields, &login].concat()))
            }
            ClientAuth::Basic => {
                // RFC 6749, section 2.3.1, has both form-encoded first.
                let login = format!("{}:{}", encode_component(&self.id), encode_component(&secret));
                let header = secret_header(&format!("Basic {}", BASE64_STANDARD.encode(login)))
                    .map_err(|error| Failure::unreachable(&error))?;
                let mut request = Outgoing::form(url, fields);
                request.headers.insert(AUTHORIZATION, header);
                Ok(request)
            }
        }
    }
}

/// Asking for a token, or about one, is safe to repeat, so a broken connection is retried once.
pub(super) async fn ask_for_token(client: &Client, request: Outgoing) -> Result<Reply, Failure> {
    match client.exchange(request.clone(), Holder::Gateway, MAX_REPLY, TIMEOUT).await {
        Err(Failure::Broken(_)) => client.exchange(request, Holder::Gateway, MAX_REPLY, TIMEOUT).await,
        outcome => outcome,
    }
}
