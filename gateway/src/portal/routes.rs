//! From a path to the page that answers it.

use std::sync::Arc;

use http::{Method, StatusCode};

use super::visit::{Instead, Shown, Visit};
use super::{account, approvals, connections, home};
use crate::identity::APPROVALS_PATH;
use crate::identity::connections::discovery::DOCUMENT_PATH;
use crate::identity::connections::{CALLBACK_PATH, LINK_PATH};
use crate::login::{Browser, has_login};
use crate::pages::{Message, Params, Reply, Request};
use crate::state::{Gateway, Settings};

#[derive(Clone, Copy)]
pub enum Route {
    Home,
    SignOut,
    EndSignIn,
    Connect,
    ConnectionCallback,
    Disconnect,
    ClientDocument,
    Approvals,
    Approval,
}

impl Route {
    /// Unless an issuer has `login`, there are only the approvals, which take a token too.
    pub fn of(method: &Method, path: &str, settings: &Settings) -> Option<Self> {
        let route = match (method, path) {
            (&Method::GET | &Method::HEAD, "/") => Self::Home,
            (&Method::GET | &Method::POST, account::SIGN_OUT_PATH) => Self::SignOut,
            (&Method::POST, home::END_SIGN_IN_PATH) => Self::EndSignIn,
            (&Method::GET | &Method::POST, _) if path.starts_with(LINK_PATH) => Self::Connect,
            (&Method::GET, _) if path.starts_with(CALLBACK_PATH) => Self::ConnectionCallback,
            (&Method::GET | &Method::POST, connections::DISCONNECT_PATH) => Self::Disconnect,
            (&Method::GET, _) if path.starts_with(DOCUMENT_PATH) => Self::ClientDocument,
            (&Method::GET, APPROVALS_PATH) => return Some(Self::Approvals),
            (&Method::GET | &Method::POST, _) if approvals::id_in(path).is_some() => return Some(Self::Approval),
            _ => return None,
        };
        has_login(settings).then_some(route)
    }

    pub async fn respond(self, gateway: &Arc<Gateway>, request: Request) -> Reply {
        let snapshot = &gateway.snapshot.load_full();
        if matches!(self, Self::Approvals | Self::Approval) && approvals::is_for_api(&request, &snapshot.settings) {
            return approvals::respond(gateway, snapshot, &request).await;
        }
        let browser = &Browser::of(&request, &snapshot.settings);
        let shown = match params_of(&request, &snapshot.settings) {
            Ok(params) => self.show(&Visit { gateway, snapshot, request: &request, params, browser }).await,
            Err(message) => Err(message.into()),
        };
        let mut reply = match shown {
            Ok(reply) => reply,
            Err(Instead::SignIn(redirect)) => *redirect,
            Err(Instead::Message(message)) => message.reply(&snapshot.settings),
        };
        browser.remember(&mut reply);
        reply
    }

    async fn show(self, visit: &Visit<'_>) -> Shown {
        match self {
            Self::Home => home::show(visit).await,
            Self::SignOut => account::sign_out(visit).await,
            Self::EndSignIn => home::end_sign_in(visit).await,
            Self::Connect => connections::connect(visit).await,
            Self::ConnectionCallback => connections::finish(visit).await,
            Self::Disconnect => connections::disconnect(visit).await,
            Self::ClientDocument => connections::describe_client(visit),
            Self::Approvals => approvals::show_list(visit).await,
            Self::Approval => approvals::show_request(visit).await,
        }
    }
}

fn params_of(request: &Request, settings: &Settings) -> Result<Params, Message> {
    if !settings.directory.has_been_read() {
        return Err(Message::unavailable("The gateway has not reached its database yet."));
    }
    Params::of(request).map_err(|error| {
        let advice = "Check that you have copied the whole link, and nothing else.";
        Message::new(StatusCode::BAD_REQUEST, "This request is malformed", format!("{error}."), advice)
    })
}
