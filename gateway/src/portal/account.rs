//! Signing in to the pages, and out of them.

use std::sync::Arc;

use askama::Template;
use http::StatusCode;
use toolgate_core::Caller;

use super::visit::{Instead, Shown, Visit};
use crate::login::PageSession;
use crate::pages::{Message, display_name, redirect};
use crate::store::database::ServerRef;
use crate::telemetry::{Action, Event};

pub(super) const SIGN_OUT_PATH: &str = "/sign-out";

/// The line that says who is signed in.
#[derive(Template)]
#[template(path = "account.html")]
pub(super) struct Account {
    person: String,
    sign_out: String,
    form: String,
}

impl Account {
    pub fn of(visit: &Visit<'_>, person: &Caller) -> Self {
        let form = visit.seal_form(person, SIGN_OUT_PATH, &());
        Self { person: display_name(person).to_owned(), sign_out: visit.link(SIGN_OUT_PATH), form }
    }
}

#[derive(Template)]
#[template(path = "issuers.html")]
struct Issuers<'a> {
    choices: Vec<Choice<'a>>,
}

struct Choice<'a> {
    name: &'a str,
    host: &'a str,
    link: String,
}

/// Who the browser is at the issuer that `issuer` names, or else at any. `None` if the person has yet to choose one.
pub(super) async fn person(visit: &Visit<'_>) -> Result<Option<Arc<Caller>>, Instead> {
    let issuers = &visit.settings().issuers;
    let named = visit.params.get("issuer").and_then(|name| issuers.get(name));
    let candidates = issuers.values().filter(|issuer| named.is_none_or(|named| Arc::ptr_eq(named, issuer)));
    let logins: Vec<_> = candidates.filter_map(|issuer| Some((issuer, issuer.login()?))).collect();
    match logins[..] {
        [only] => Ok(Some(visit.person(only).await?)),
        _ => Ok(PageSession::of(visit.request, visit.settings()).await?.map(|session| session.person)),
    }
}

pub(super) fn choose_issuer(visit: &Visit<'_>) -> Shown {
    let choices = visit.settings().issuers.iter().filter_map(|(name, issuer)| {
        let query = form_urlencoded::Serializer::new(String::new()).append_pair("issuer", name).finish();
        Some(Choice {
            name,
            host: issuer.login()?.provider.host(),
            link: visit.link(&format!("{}?{query}", visit.request.uri().path())),
        })
    });
    Ok(visit.page("Sign in", &Issuers { choices: choices.collect() }))
}

pub(super) async fn sign_out(visit: &Visit<'_>) -> Shown {
    if !visit.is_form() {
        return Ok(redirect(&visit.link("/")));
    }
    if let Some(session) = PageSession::of(visit.request, visit.settings()).await? {
        visit.open_form::<()>(&session.person, SIGN_OUT_PATH)?;
        PageSession::end(visit.request, visit.settings()).await?;
        let event = Event::new(Action::SignInEnded).on(ServerRef::PAGES).by(&*session.person);
        visit.audit(event.with("sign_in", None::<&str>).with("reason", "signed_out"));
    }
    // The home page would sign the person straight in again.
    let advice = "Your applications stay signed in, and so does this browser at your identity provider. On a shared \
                  computer, sign out there too.";
    let message = Message::new(StatusCode::OK, "You are signed out", "This browser's session here has ended.", advice);
    Ok(message.with_link("Sign in again", visit.link("/")).reply(visit.settings()))
}
