//! The lists that a source can have, the prompts and resources on them, and notices that they have changed.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

use crate::json::JsonText;
use crate::{BoxFuture, Caller, Interruption, Requester, TraceContext};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListKind {
    Tools,
    Prompts,
    Resources,
    Templates,
}

impl ListKind {
    pub const ALL: [Self; 4] = [Self::Tools, Self::Prompts, Self::Resources, Self::Templates];

    pub fn method(self) -> &'static str {
        match self {
            Self::Tools => "tools/list",
            Self::Prompts => "prompts/list",
            Self::Resources => "resources/list",
            Self::Templates => "resources/templates/list",
        }
    }

    /// The member of the result that holds the items.
    pub fn key(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Prompts => "prompts",
            Self::Resources => "resources",
            Self::Templates => "resourceTemplates",
        }
    }

    /// The member that names an item.
    pub fn item_key(self) -> &'static str {
        match self {
            Self::Tools | Self::Prompts => "name",
            Self::Resources => "uri",
            Self::Templates => "uriTemplate",
        }
    }

    pub fn capability(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Prompts => "prompts",
            Self::Resources | Self::Templates => "resources",
        }
    }

    pub fn change_notice(self) -> &'static str {
        match self {
            Self::Tools => "notifications/tools/list_changed",
            Self::Prompts => "notifications/prompts/list_changed",
            Self::Resources | Self::Templates => "notifications/resources/list_changed",
        }
    }
}

/// A source could not give one of its lists. The message is for the operator.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ListError(pub String);

/// A prompt, a resource or a resource template.
#[derive(Clone)]
pub struct Item {
    /// Its member [`ListKind::item_key`].
    pub name: String,
    /// The object, as MCP writes it.
    pub definition: JsonText,
}

/// Prompts, resources or resource templates.
pub struct ItemList {
    pub items: Vec<Item>,
    /// How long a client may keep the list.
    pub ttl: Duration,
    /// No cache that callers share may keep it.
    pub is_private: bool,
}

/// What a source offers besides tools.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capabilities {
    pub prompts: bool,
    pub resources: bool,
    /// It tells of changes to single resources.
    pub subscriptions: bool,
    pub completions: bool,
    pub apps: bool,
}

/// The part of a source that has prompts and resources.
pub trait PromptsAndResources: Send + Sync {
    /// `None` if the source cannot be reached.
    fn capabilities<'a>(&'a self, caller: Option<&'a Arc<Caller>>) -> BoxFuture<'a, Option<Capabilities>>;

    /// Whether the source has said that it has any. This does not ask it.
    fn are_offered(&self) -> bool;

    /// A list that is fresh by the source's own hints, or no older than `max_age`.
    fn list<'a>(
        &'a self,
        kind: ListKind,
        caller: Option<&'a Arc<Caller>>,
        max_age: Duration,
    ) -> BoxFuture<'a, Result<Arc<ItemList>, ListError>>;

    /// Answers `prompts/get`, `resources/read` or `completion/complete` with the members of its result.
    fn request<'a>(
        &'a self,
        method: &'a str,
        params: &'a Map<String, Value>,
        requester: &'a Requester,
        trace: Option<&'a TraceContext>,
    ) -> BoxFuture<'a, Result<Map<String, Value>, Interruption>>;
}

#[derive(Clone, Debug)]
pub enum Notice {
    ListChanged(ListKind),
    /// The parameters of `notifications/resources/updated`.
    Updated(Arc<Value>),
    /// The listener fell behind, so anything may have changed.
    Missed,
}

/// One listener's interest in a source's changes. It ends when this is dropped.
pub trait Subscription: Send + Sync {
    /// Updates of other listeners' resources may arrive too, so the receiver must pick its own.
    fn next(&mut self) -> BoxFuture<'_, Notice>;
}
