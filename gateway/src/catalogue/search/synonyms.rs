//! Phrases that mean the same.

use std::sync::LazyLock;

use indexmap::IndexMap;

use super::words::stems;

/// Words that people use for one another whatever the API. The first of each is what APIs mostly say.
const COMMON_SYNONYMS: &[&str] = &[
    "list, show, all, browse, see, view, search, filter",
    "get, show, fetch, retrieve, read, view, see, info, details, describe, inspect",
    "create, new, make, add, open, start, post, register",
    "add, put, attach, append, insert, assign, grant, give",
    "update, edit, change, modify, rename, set, patch, replace",
    "delete, remove, drop, erase, destroy, revoke, purge, clear",
    "search, find, look up, query, filter",
    "cancel, stop, abort, terminate, kill, end",
    "enable, activate",
    "disable, deactivate, suspend, pause, block",
    "resume, unpause, continue",
    "restore, undelete, recover",
    "download, export, archive, save",
    "upload, import, attach",
    "user, person, people, someone, account, member",
    "authenticated user, current user, my, mine, me, self, whoami",
    "run, trigger, start, execute, exec, launch, dispatch, invoke, kick off",
    "retry, rerun, restart",
    "check, validate, verify, test",
    "copy, clone, duplicate",
    "send, post, submit",
    "login, authenticate, auth, session",
    "status, state, health",
    "health, ping, alive, ready, up",
    "settings, configuration, config, preferences",
    "count, many, number, total",
    "statistics, stats, metrics, usage",
    "permission, access, privilege, role",
    "password, credential",
    "token, key",
    "webhook, hook",
    "history, events, log, audit, activity",
    "version, info, about",
    "organization, org",
    "latest, recent, last, newest",
    "image, picture, photo, thumbnail, avatar",
    "file, content, document",
    "invite, invitation",
    "message, notification",
    "star, favorite, like, bookmark",
    "label, tag",
    "team, group",
    "pr, pull request, merge request",
];

static COMMON: LazyLock<Synonyms> =
    LazyLock::new(|| Synonyms::of_groups(COMMON_SYNONYMS.iter().map(|group| group.split(','))));

/// The stems of one or more words.
type Phrase = Vec<String>;

/// Groups of phrases that mean the same.
#[derive(Default)]
pub struct Synonyms(Vec<Vec<Phrase>>);

impl Synonyms {
    /// `groups` has each phrase with the phrases that mean the same.
    pub fn new(groups: &IndexMap<String, Vec<String>>) -> Self {
        Self::of_groups(groups.iter().map(|(phrase, others)| std::iter::once(phrase).chain(others).map(String::as_str)))
    }

    /// The synonyms that hold for any API.
    pub(super) fn common() -> &'static Self {
        &COMMON
    }

    fn of_groups<'a>(groups: impl Iterator<Item = impl Iterator<Item = &'a str>>) -> Self {
        let mut stemmed = Vec::new();
        for group in groups {
            stemmed.push(group.map(stems).filter(|stems| !stems.is_empty()).collect());
        }
        Self(stemmed)
    }

    /// The other phrases for any phrase that `stems` begins with.
    pub(super) fn alternatives<'a>(&'a self, stems: &'a [String]) -> impl Iterator<Item = &'a Phrase> {
        self.0
            .iter()
            .filter(|group| group.iter().any(|phrase| stems.starts_with(phrase)))
            .flatten()
            .filter(|phrase| !stems.starts_with(phrase))
    }
}
