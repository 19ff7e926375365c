//! From a path to the endpoint that answers it.

use std::sync::Arc;

use http::header::ALLOW;
use http::{HeaderValue, Method, StatusCode};
use serde_json::Value;

use super::context::{AuthorizationServer, Context};
use super::error::{ErrorCode, OAuthError};
use super::flow::CALLBACK_PATH;
use super::metadata::metadata;
use super::{authorize, callback, clients, token};
use crate::pages::{Message, Params, Reply, Request, json_reply, root_path};
use crate::state::Settings;

const METADATA_PATH: &str = "/.well-known/oauth-authorization-server";

#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Metadata,
    Register,
    Token,
    Revoke,
    Authorize,
    Callback,
}

impl Route {
    /// There are none unless an issuer has `login`.
    pub fn of(path: &str, settings: &Settings) -> Option<Self> {
        let route = match path {
            "/register" => Self::Register,
            "/token" => Self::Token,
            "/revoke" => Self::Revoke,
            "/authorize" => Self::Authorize,
            CALLBACK_PATH => Self::Callback,
            // An issuer's own path comes after the well-known one (RFC 8414, section 3.1).
            _ if path.strip_prefix(METADATA_PATH).is_some_and(|rest| ["", root_path(settings)].contains(&rest)) => {
                Self::Metadata
            }
            _ => return None,
        };
        has_login(settings).then_some(route)
    }

    /// Whether a person's browser comes here with its cookies. The other routes take none, and are open to any origin.
    pub fn is_page(self) -> bool {
        matches!(self, Self::Authorize | Self::Callback)
    }

    pub async fn respond(self, server: &Arc<AuthorizationServer>, request: Request) -> Reply {
        let context = Context::new(server, &request);
        let settings = context.snapshot.settings.clone();
        if !self.methods().split(", ").any(|method| method == request.method()) {
            let mut reply = ErrorCode::InvalidRequest.because(format!("Use {}", self.methods())).reply();
            *reply.status_mut() = StatusCode::METHOD_NOT_ALLOWED;
            reply.headers_mut().insert(ALLOW, HeaderValue::from_static(self.methods()));
            return reply;
        }
        match self {
            Self::Metadata => answer(StatusCode::OK, Ok(metadata(&settings))),
            Self::Register => answer(StatusCode::CREATED, clients::register(&settings, request.body())),
            Self::Token | Self::Revoke => answer(StatusCode::OK, self.answer_form(context, &request).await),
            Self::Authorize | Self::Callback => {
                let reply = self.show_page(&context, &request).await.unwrap_or_else(|message| message.reply(&settings));
                // A sign-in that goes on is counted when its code is redeemed.
                if self == Self::Callback && !reply.status().is_redirection() {
                    server.gateway.telemetry.sign_ins.count(reply.status());
                }
                reply
            }
        }
    }

    fn methods(self) -> &'static str {
        match self {
            Self::Metadata => "GET, HEAD",
            Self::Register | Self::Token | Self::Revoke => "POST",
            Self::Authorize => "GET, POST",
            Self::Callback => "GET",
        }
    }

    async fn answer_form(self, context: Context, request: &Request) -> Result<Value, OAuthError> {
        check_is_ready(&context)?;
        if self == Self::Token {
            token::respond(context, request).await
        } else {
            token::revoke(&context, request).await
        }
    }

    async fn show_page(self, context: &Context, request: &Request) -> Result<Reply, Message> {
        check_is_ready(context)?;
        let is_form = request.method() == Method::POST;
        let params = Params::of(request).map_err(|error| ErrorCode::InvalidRequest.because(error.to_string()))?;
        match self {
            Self::Callback => callback::respond(context, request, &params).await,
            _ if is_form => authorize::decide(context, request, &params).await,
            _ => authorize::ask(context, request, &params).await,
        }
    }
}

/// Whether anyone can sign in at the gateway.
pub fn has_login(settings: &Settings) -> bool {
    settings.issuers.values().any(|issuer| issuer.login().is_some())
}

/// Before the database has been read, there may be no key to seal with, and blocks are not known.
fn check_is_ready(context: &Context) -> Result<(), OAuthError> {
    if context.directory().has_been_read() {
        return Ok(());
    }
    Err(ErrorCode::TemporarilyUnavailable.because("The gateway has not reached its database yet"))
}

fn answer(status: StatusCode, outcome: Result<Value, OAuthError>) -> Reply {
    match outcome {
        Ok(value) => json_reply(status, &value),
        Err(error) => error.reply(),
    }
}
