//! What a tool does and what a query asks for, whichever verb either uses.

use std::sync::LazyLock;

use foldhash::HashMap;
use http::Method;
use toolgate_core::Tool;

use super::words::{self, stem};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    List,
    Get,
    Create,
    Update,
    Delete,
    Other,
}

const VERBS: [(Action, &str); 5] = [
    (Action::List, "list show browse see view search find all filter"),
    (Action::Get, "get show fetch retrieve read view see describe inspect check"),
    (Action::Create, "create new make add open register post"),
    (Action::Update, "update edit change modify rename set patch replace put"),
    (Action::Delete, "delete remove drop erase destroy revoke"),
];

/// Many APIs do these with a general update, whose text does not have the verb.
const CHANGING_VERBS: &str = "close reopen pause unpause resume suspend enable disable activate deactivate assign \
    unassign mark move reset archive lock unlock cancel publish approve reject scale raise increase lower extend turn \
    switch block ban hide";
/// A word that comes before one of these is most likely a verb.
const AFTER_A_VERB: [&str; 7] = ["a", "an", "the", "my", "all", "on", "someone"];
const QUESTION_WORDS: [&str; 13] =
    ["what", "which", "who", "whose", "when", "where", "how", "is", "are", "does", "did", "has", "was"];

static ACTIONS_BY_STEM: LazyLock<HashMap<String, Vec<Action>>> = LazyLock::new(|| {
    let mut actions = HashMap::<_, Vec<_>>::default();
    for (action, verbs) in VERBS {
        for verb in verbs.split(' ') {
            actions.entry(stem(verb)).or_default().push(action);
        }
    }
    actions
});

/// The actions that a verb can stand for. There are none for any other word.
pub(super) fn actions_of(stem: &str) -> &'static [Action] {
    ACTIONS_BY_STEM.get(stem).map_or(&[], Vec::as_slice)
}

/// The actions that `query` most likely asks for. Without a verb, it asks to read.
pub(super) fn wanted_by(query: &str) -> &'static [Action] {
    let words: Vec<String> = words::split(query).collect();
    let first = words.first().map_or("", String::as_str);
    // "add a book to a list" and "make a project public" may change what there is.
    let adds_to = first == "add" && words.iter().any(|word| word == "to");
    if adds_to || (first == "make" && words::words(query).count() > 2) {
        return &[Action::Create, Action::Update];
    }
    let named = actions_of(&stem(first));
    if !named.is_empty() {
        return named;
    }
    let is_verb = words.get(1).is_some_and(|second| AFTER_A_VERB.contains(&second.as_str()));
    if CHANGING_VERBS.split(' ').any(|verb| verb == first) {
        &[Action::Update, Action::Other]
    } else if is_verb && !QUESTION_WORDS.contains(&first) {
        &[Action::Create, Action::Update, Action::Other]
    } else {
        &[Action::List, Action::Get]
    }
}

impl Action {
    /// `title` has the first word of the tool's summary, and then the words of its name.
    pub fn of(tool: &Tool, title: &[String]) -> Self {
        let Some(endpoint) = &tool.endpoint else {
            return Self::named_in(title, tool).unwrap_or(if tool.is_read_only() { Self::Get } else { Self::Other });
        };
        let last_segment = endpoint.path.rsplit('/').find(|segment| !segment.is_empty()).unwrap_or_default();
        let is_item = last_segment.starts_with('{');
        let is_collection = !is_item && words::ends_in_plural(last_segment);
        match endpoint.method {
            Method::GET if is_collection || (!is_item && title.iter().any(|word| word == "list")) => Self::List,
            Method::GET => Self::Get,
            Method::PUT | Method::PATCH => Self::Update,
            Method::DELETE => Self::Delete,
            Method::POST => match Self::named_in(title, tool) {
                Some(action) => action,
                None if is_item => Self::Update,
                None if is_collection => Self::Create,
                None => Self::Other,
            },
            _ => Self::Other,
        }
    }

    fn named_in(title: &[String], tool: &Tool) -> Option<Self> {
        // In a generated name, `post` is only the method.
        let action = title.iter().filter(|word| *word != "post").find_map(|word| actions_of(&stem(word)).first())?;
        Some(if *action == Self::Get && words::ends_in_plural(tool.summary()) { Self::List } else { *action })
    }
}
