//! Where in a server a value may stand.
//!
//! A place that is not listed takes none, so a new key of a server cannot let a value name a file or a program.

use indexmap::IndexMap;
use serde_json::Value;
use toolgate_core::json;
use toolgate_core::settings::{ConfigError, did_you_mean};

use super::declaration::{ID, ValueConfig};
use super::shape::Shape;

/// One `{value: NAME}`.
#[derive(Debug, PartialEq)]
pub struct Place {
    pub name: String,
    /// From the server, as a JSON Pointer.
    pub pointer: String,
    pub shape: Shape,
    pub sharing: Sharing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// Any value of the shape is valid here, and leaves the tools as they are.
    Shared,
    /// Each tenant is built and checked by itself.
    Own,
}

/// `*` is any key or position, `**` all that follows, and `|` separates keys.
const PLACES: &[(&str, Shape, Sharing)] = &[
    ("instructions", Shape::Text, Sharing::Shared),
    ("page_size", Shape::Count, Sharing::Shared),
    ("auth.claims.*", Shape::Claim, Sharing::Shared),
    ("auth.issuers|audiences|advertised_scopes", Shape::Texts, Sharing::Own),
    ("auth.api_keys", Shape::Flag, Sharing::Own),
    ("allow|deny|confirm|approve.*.claims.*", Shape::Claim, Sharing::Shared),
    ("allow|deny|confirm|approve.*.scopes|prompts|resources", Shape::Texts, Sharing::Own),
    ("allow|deny|confirm|approve|rate_limits.*.tools.names|tags", Shape::Texts, Sharing::Own),
    ("approve|redact.*.by|unless.claims.*", Shape::Claim, Sharing::Shared),
    ("approve.*.expires", Shape::Period, Sharing::Own),
    ("approve.*.notify.url", Shape::Url, Sharing::Shared),
    ("approve.*.notify.secret", Shape::Secret, Sharing::Own),
    ("redact.*.fields", Shape::Texts, Sharing::Own),
    ("rate_limits.*.requests", Shape::Count, Sharing::Shared),
    ("rate_limits.*.window", Shape::Period, Sharing::Shared),
    ("sessions.max", Shape::Count, Sharing::Shared),
    ("sessions.idle_timeout", Shape::Period, Sharing::Own),
    ("task_after", Shape::Period, Sharing::Own),
    ("registry.description|title|version", Shape::Text, Sharing::Own),
    ("sources.*.base_url|mcp|graphql", Shape::Url, Sharing::Shared),
    ("sources.*.headers|env.*", Shape::Header, Sharing::Shared),
    ("sources.*.spec_headers.*", Shape::Header, Sharing::Own),
    ("sources.*.timeout", Shape::Period, Sharing::Shared),
    ("sources.*.max_result_size", Shape::Size, Sharing::Own),
    ("sources.*.prefix", Shape::Text, Sharing::Own),
    ("sources.*.hidden", Shape::Texts, Sharing::Own),
    ("sources.*.include|exclude.names|tags", Shape::Texts, Sharing::Own),
    ("sources.*.overrides.*.description", Shape::Text, Sharing::Own),
    ("sources.*.overrides.*.fixed.*.**", Shape::Any, Sharing::Shared),
    ("sources.*.tls.ca|cert|key", Shape::Pem, Sharing::Own),
    ("sources.*.proxy.username", Shape::Text, Sharing::Own),
    ("sources.*.proxy.password", Shape::Secret, Sharing::Own),
    ("sources.*.credential.bearer", Shape::Secret, Sharing::Shared),
    (
        "sources.*.credential.*.password|value|client_secret|access_key_id|secret_access_key|session_token",
        Shape::Secret,
        Sharing::Shared,
    ),
    ("sources.*.credential.*.token_url|authorize_url|revoke_url", Shape::Url, Sharing::Shared),
    ("sources.*.credential.*.username|client_id|audience|resource|help", Shape::Text, Sharing::Shared),
    ("sources.*.credential.*.issuer|region", Shape::Text, Sharing::Own),
    ("sources.*.credential.*.parameters.*", Shape::Text, Sharing::Shared),
    ("sources.*.credential.*.scopes", Shape::Texts, Sharing::Own),
];

/// The places of `server` that are in order, and the fault of the first that is not.
pub fn find(server: &Value, declared: &IndexMap<String, ValueConfig>) -> (Vec<Place>, Option<ConfigError>) {
    let mut finder = Finder { declared, path: Vec::new(), places: Vec::new(), fault: None };
    finder.visit(server);
    (finder.places, finder.fault)
}

pub fn has_placeholder(value: &Value) -> bool {
    placeholder(value).is_some() || children(value).any(|(_, child)| has_placeholder(child))
}

fn placeholder(value: &Value) -> Option<&str> {
    value.as_object().filter(|members| members.len() == 1)?.get("value")?.as_str()
}

fn children(value: &Value) -> impl Iterator<Item = (String, &Value)> {
    let items = json::items(value).iter().enumerate().map(|(position, item)| (position.to_string(), item));
    json::members(value).map(|(key, member)| (key.clone(), member)).chain(items)
}

struct Finder<'a> {
    declared: &'a IndexMap<String, ValueConfig>,
    path: Vec<String>,
    places: Vec<Place>,
    fault: Option<ConfigError>,
}

impl Finder<'_> {
    fn visit(&mut self, value: &Value) {
        if let Some(name) = placeholder(value) {
            if let Err(message) = self.add(name) {
                self.fault.get_or_insert(ConfigError { path: self.path.clone(), ..ConfigError::new(message) });
            }
            return;
        }
        for (key, child) in children(value) {
            self.path.push(key);
            self.visit(child);
            self.path.pop();
        }
    }

    fn add(&mut self, name: &str) -> Result<(), String> {
        let declared = self.declared.get(name);
        let is_known = declared.is_some() || name == ID;
        let Some((shape, sharing)) = place_at(&self.path) else {
            // Otherwise it is a header, a claim or a part of a spec that happens to be called `value`.
            if !is_known {
                return Ok(());
            }
            return Err("no value can stand here; one stands for a piece of data, and never for a file, a spec, a \
                        variable, a program, a condition or a whole mapping"
                .into());
        };
        if !is_known {
            let hint = did_you_mean(name, self.declared.keys().map(String::as_str).chain([ID]));
            return Err(format!("the template's `values` has no `{name}`.{hint}"));
        }
        let is_secret = declared.is_some_and(|declared| declared.secret);
        match shape {
            Shape::Secret | Shape::Pem if !is_secret => {
                return Err(format!("a secret belongs here; declare `{name}` with `secret: true`"));
            }
            Shape::Secret | Shape::Pem | Shape::Header => {}
            _ if is_secret => return Err(format!("`{name}` is a secret, and could be shown from here")),
            Shape::Url if declared.is_none_or(|declared| declared.hosts.is_none()) => {
                return Err(format!("a URL belongs here; declare `{name}` with the `hosts` that it may be on"));
            }
            Shape::Text | Shape::Scalar | Shape::Claim | Shape::Any => {}
            _ if name == ID => return Err("the tenant's id is text, which does not belong here".into()),
            _ => {}
        }
        let pointer =
            self.path.iter().flat_map(|key| ["/".into(), key.replace('~', "~0").replace('/', "~1")]).collect();
        self.places.push(Place { name: name.to_owned(), pointer, shape, sharing });
        Ok(())
    }
}

fn place_at(path: &[String]) -> Option<(Shape, Sharing)> {
    let listed = |path| PLACES.iter().find(|(pattern, ..)| matches(pattern, path)).map(|place| (place.1, place.2));
    listed(path).or_else(|| match listed(path.split_last()?.1)? {
        (Shape::Texts, sharing) => Some((Shape::Text, sharing)),
        (Shape::Claim, sharing) => Some((Shape::Scalar, sharing)),
        _ => None,
    })
}

fn matches(pattern: &str, path: &[String]) -> bool {
    let mut keys = path.iter();
    for part in pattern.split('.') {
        if part == "**" {
            return true;
        }
        if !keys.next().is_some_and(|key| part == "*" || part.split('|').any(|choice| choice == key)) {
            return false;
        }
    }
    keys.next().is_none()
}
