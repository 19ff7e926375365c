//! The page that a call's link leads to, where the person who made the call agrees to connect.

use askama::Template;
use http::{HeaderValue, StatusCode};
use toolgate_core::Caller;
use toolgate_upstream::credential::CodeFlow;

use super::callback;
use super::target::{Target, unknown};
use crate::identity::connections::{LINK_PATH, Method};
use crate::identity::{bearer_token, prefix};
use crate::pages::{Message, display_name, page};
use crate::portal::visit::{Shown, Visit};

/// Servers and proxies commonly take no longer header.
const MAX_TOKEN_BYTES: usize = 8000;

#[derive(Template)]
#[template(path = "connect.html")]
struct Offer<'a> {
    person: &'a str,
    server: &'a str,
    host: &'a str,
    /// Where the person goes next, unless they are to paste a token.
    authorize_host: Option<&'a str>,
    scopes: &'a [String],
    help: &'a str,
    /// Why the token that was just pasted is refused.
    fault: Option<&'a str>,
    action: String,
    form: String,
}

pub(in crate::portal) async fn connect(visit: &Visit<'_>) -> Shown {
    let rest = visit.request.uri().path().strip_prefix(LINK_PATH).unwrap_or_default();
    let [server_id, slug, tag] = rest.split('/').collect::<Vec<_>>()[..] else { return Err(unknown().into()) };
    let target = Target::find(visit, server_id, slug)?;
    let person = &*target.person(visit).await?;
    let more_scopes = target.connector.open_link(tag, person).ok_or_else(|| someone_elses(visit, person))?;
    target.check_admits(person)?;
    let flow = target.flow(&more_scopes).await?;
    let flow = flow.as_deref();
    if !visit.is_form() {
        return offer(visit, &target, person, flow, None);
    }

    if visit.open_form::<String>(person, LINK_PATH)? != target.connector.terms(person, flow) {
        let what = "The server was changed while this page was open.".to_owned();
        return Err(target.not_connected(visit, person, StatusCode::CONFLICT, what));
    }
    if visit.params.get("decision") != Some("allow") {
        let what = format!("You chose not to connect your account at `{}`.", target.connector.host());
        return Err(target.not_connected(visit, person, StatusCode::OK, what));
    }
    if let Some(flow) = flow {
        return callback::send_to_third_party(visit, &target, person, flow, more_scopes);
    }
    let pasted = visit.params.get("token").unwrap_or_default().trim();
    // People copy a token together with its scheme, which would then be sent twice.
    let as_header = match target.connector.method {
        Method::Token { has_own_header: false, .. } => HeaderValue::from_str(pasted).ok(),
        _ => None,
    };
    let token = as_header.as_ref().and_then(bearer_token).unwrap_or(pasted);
    if let Some(fault) = fault_of(token) {
        return offer(visit, &target, person, None, Some(fault));
    }
    target.connector.save_pasted(person, token).await?;
    target.connected(visit, person)
}

fn offer(
    visit: &Visit<'_>,
    target: &Target<'_>,
    person: &Caller,
    flow: Option<&CodeFlow>,
    fault: Option<&str>,
) -> Shown {
    let connector = target.connector;
    let offer = Offer {
        person: display_name(person),
        server: &connector.server.id,
        host: connector.host(),
        authorize_host: flow.map(|flow| flow.authorize_url.0.authority()),
        scopes: flow.map_or(&[], |flow| &flow.scopes),
        help: if let Method::Token { help, .. } = &connector.method { help } else { "" },
        fault,
        action: visit.link(visit.request.uri().path()),
        form: visit.seal_form(person, LINK_PATH, &connector.terms(person, flow)),
    };
    let status = if fault.is_some() { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::OK };
    Ok(page(visit.settings(), status, "Connect your account", &offer))
}

fn fault_of(token: &str) -> Option<&'static str> {
    if token.is_empty() {
        Some("Paste a token first.")
    } else if token.split(' ').any(prefix::is_own) {
        Some("This is one of the gateway's own tokens, which it never sends on. Paste one that the service gave you.")
    } else if token.len() > MAX_TOKEN_BYTES {
        Some("This is too long to be a token. Check that you have copied nothing else.")
    } else if !token.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        Some("This has a line break or another character that no token has. Copy it again.")
    } else {
        None
    }
}

fn someone_elses(visit: &Visit<'_>, person: &Caller) -> Message {
    let what = format!("You are signed in as `{}`, and it was not made for that account.", display_name(person));
    let advice = "Nothing was connected. If someone sent you this link, ignore it. If your own application gave it to \
                  you, sign in here with the account that it uses, or ask it for a new link.";
    Message::new(StatusCode::FORBIDDEN, "This link is not yours", what, advice)
        .with_link("Your access", visit.link("/"))
}
