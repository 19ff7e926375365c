//! The names that tools are served under.
//!
//! A name is adjusted in two ways: it gets a `_` if it would start with a digit or `-`, and it is shortened to the
//! server's `max_name_length`. Rules know a tool by its unadjusted name too, so that neither takes it out of a rule.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use toolgate_core::Tool;
use toolgate_core::settings::ConfigError;
use toolgate_core::tool::{MAX_NAME_LENGTH, is_name_character, with_suffix};

use super::tool::CuratedTool;

const MAX_PREFIX_LENGTH: usize = 40;
/// A shortened name has a suffix of nine characters, and should still say something.
const MIN_ROOM: usize = 16;

/// What is put before the names of a source's tools.
pub(super) struct Prefix {
    pub served: String,
    pub unadjusted: String,
    pub room: NameRoom,
}

/// All that the rest of a name depends on, of the prefix and the limit.
#[derive(Clone, Copy, PartialEq, Eq, Hash, serde::Serialize)]
pub(super) struct NameRoom {
    length: usize,
    unadjusted_length: usize,
    has_prefix: bool,
}

impl Prefix {
    pub fn new(prefix: &str, max_name_length: Option<usize>) -> Result<Self, ConfigError> {
        if prefix.len() > MAX_PREFIX_LENGTH || !prefix.chars().all(is_name_character) {
            let message = format!("a prefix has at most {MAX_PREFIX_LENGTH} letters, digits, `_` and `-`");
            return Err(ConfigError::new(message).at("prefix"));
        }
        let served = if starts_badly(prefix) { format!("_{prefix}") } else { prefix.to_owned() };
        let length = max_name_length.unwrap_or(MAX_NAME_LENGTH).saturating_sub(served.len());
        if length < MIN_ROOM {
            let message = format!("this must leave {MIN_ROOM} characters of the server's `max_name_length`");
            return Err(ConfigError::new(message).at("prefix"));
        }
        let room =
            NameRoom { length, unadjusted_length: MAX_NAME_LENGTH - prefix.len(), has_prefix: !prefix.is_empty() };
        Ok(Self { served, unadjusted: prefix.to_owned(), room })
    }

    /// The served and the unadjusted name of `tool`, if it were called `name`.
    pub fn whole_names(&self, name: &str, tool: &Tool) -> [String; 2] {
        [
            self.served.clone() + &self.room.adjusted(name, tool),
            self.unadjusted.clone() + &self.room.unadjusted(name, tool),
        ]
    }
}

impl NameRoom {
    fn adjusted(self, name: &str, tool: &Tool) -> String {
        if !self.has_prefix && starts_badly(name) {
            name_within(&format!("_{name}"), tool, self.length)
        } else {
            name_within(name, tool, self.length)
        }
    }

    fn unadjusted(self, name: &str, tool: &Tool) -> String {
        name_within(name, tool, self.unadjusted_length)
    }
}

/// Refuses a server's `max_name_length` that no name could keep to, or that clients would not take.
pub fn check_max_name_length(length: Option<usize>) -> Result<(), ConfigError> {
    if length.is_some_and(|length| !(MIN_ROOM..=MAX_NAME_LENGTH).contains(&length)) {
        return Err(ConfigError::new(format!("give {MIN_ROOM} to {MAX_NAME_LENGTH}")).at("max_name_length"));
    }
    Ok(())
}

/// The names of a set of tools, without their prefix.
pub(super) struct Names {
    by_position: Vec<Arc<str>>,
    positions: HashMap<Arc<str>, usize>,
    /// Only those that differ from the served names, by position.
    unadjusted: HashMap<usize, String>,
}

impl Names {
    /// Fails if two tools would have the same name.
    pub fn new(tools: &[Arc<CuratedTool>], room: NameRoom) -> Result<Self, ConfigError> {
        let own_names: HashSet<&str> = tools.iter().map(|tool| tool.name.as_str()).collect();
        let mut by_position = Vec::with_capacity(tools.len());
        let mut positions = HashMap::default();
        let mut unadjusted = HashMap::default();
        for (position, tool) in tools.iter().enumerate() {
            let mut name = room.adjusted(&tool.name, tool);
            let plain = room.unadjusted(&tool.name, tool);
            if name != plain {
                // `2fa` gives way to a tool that is itself called `_2fa`.
                if own_names.contains(name.as_str()) {
                    name = with_suffix(&name, &tool.suffix(), room.length);
                }
                unadjusted.insert(position, plain);
            }
            let name = Arc::<str>::from(name);
            if let Some(earlier) = positions.insert(name.clone(), position) {
                let first = &tools[earlier].id;
                let second = &tool.id;
                return Err(ConfigError::new(format!(
                    "`{first}` and `{second}` would both be named `{name}`; give one another `name`"
                )));
            }
            by_position.push(name);
        }
        Ok(Self { by_position, positions, unadjusted })
    }

    pub fn get(&self, position: usize) -> Option<&str> {
        self.by_position.get(position).map(Arc::as_ref)
    }

    /// `None` if the name is served as it is.
    pub fn unadjusted(&self, position: usize) -> Option<&str> {
        self.unadjusted.get(&position).map(String::as_str)
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }
}

/// Gemini refuses a name that starts with anything but a letter or `_`.
fn starts_badly(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_alphabetic() && first != '_')
}

fn name_within(name: &str, tool: &Tool, max_length: usize) -> String {
    if (1..=max_length).contains(&name.len()) { name.to_owned() } else { with_suffix(name, &tool.suffix(), max_length) }
}
