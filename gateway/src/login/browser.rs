//! Tying a flow to the browser that began it.

use serde::Serialize;
use serde::de::DeserializeOwned;
use toolgate_core::caller::now;
use toolgate_core::crypto::digest;

use super::pkce::random_text;
use crate::pages::{Cookie, Reply, Request};
use crate::state::Settings;

const COOKIE: &str = "toolgate-browser";
/// How long a person has for each step.
pub const STEP_SECONDS: u64 = 15 * 60;

/// A browser, known by the random value in its cookie. One value serves all of its tabs.
pub struct Browser<'a> {
    settings: &'a Settings,
    id: String,
}

impl<'a> Browser<'a> {
    /// A browser without the cookie gets a new id, for which nothing has been sealed.
    pub fn of(request: &Request, settings: &'a Settings) -> Self {
        let id = Cookie::named(COOKIE, settings).read(request).filter(|id| id.len() == random_text().len());
        Self { settings, id: id.unwrap_or_else(random_text) }
    }

    pub fn remember(&self, reply: &mut Reply) {
        Cookie::named(COOKIE, self.settings).set(&self.id, reply);
    }

    /// The result opens only in this browser, for the same `step`, and for a while.
    pub fn seal(&self, step: &str, value: &impl Serialize) -> String {
        self.settings.directory.sealer().seal_json(self.binding(step), &(now() + STEP_SECONDS, value))
    }

    pub fn open<T: DeserializeOwned>(&self, step: &str, sealed: &str) -> Option<T> {
        let (expires_at, value): (u64, T) = self.settings.directory.sealer().open_json(self.binding(step), sealed)?;
        (now() < expires_at).then_some(value)
    }

    fn binding(&self, step: &str) -> [u8; 32] {
        digest(&[b"browser", step.as_bytes(), self.id.as_bytes()])
    }
}
