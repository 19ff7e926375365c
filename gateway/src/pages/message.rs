//! A page that says what happened, and what to do. Text between backticks is shown as code.

use askama::Template;
use http::StatusCode;

use super::frame::page;
use super::reply::Reply;
use crate::state::Settings;

#[derive(Template)]
#[template(path = "message.html")]
pub struct Message {
    status: StatusCode,
    title: &'static str,
    what: String,
    advice: &'static str,
    link: Option<Box<Link>>,
}

struct Link {
    label: String,
    url: String,
}

impl Message {
    pub fn new(status: StatusCode, title: &'static str, what: impl Into<String>, advice: &'static str) -> Self {
        Self { status, title, what: what.into(), advice, link: None }
    }

    /// For a failure that will pass.
    pub fn unavailable(what: impl Into<String>) -> Self {
        let advice = "Reload this page in a moment. If it keeps failing, tell the people who run this gateway.";
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "This cannot be done right now", what, advice)
    }

    pub fn with_link(self, label: impl Into<String>, url: String) -> Self {
        Self { link: Some(Link { label: label.into(), url }.into()), ..self }
    }

    pub fn reply(&self, settings: &Settings) -> Reply {
        page(settings, self.status, self.title, self)
    }
}
