//! The names that tools are served under, without their prefix.

use std::sync::Arc;

use foldhash::HashMap;
use toolgate_core::Tool;
use toolgate_core::settings::ConfigError;
use toolgate_core::tool::with_suffix;

use super::tool::CuratedTool;

/// The names of a set of tools, shortened to leave room for a prefix of one length.
pub(super) struct Names {
    by_position: Vec<Arc<str>>,
    positions: HashMap<Arc<str>, usize>,
}

impl Names {
    /// Fails if two tools would have the same name.
    pub fn new(tools: &[Arc<CuratedTool>], max_length: usize) -> Result<Self, ConfigError> {
        let by_position: Vec<Arc<str>> = tools.iter().map(|tool| name_within(tool, max_length)).collect();
        let mut positions = HashMap::default();
        for (position, name) in by_position.iter().enumerate() {
            if let Some(earlier) = positions.insert(name.clone(), position) {
                let first = &tools[earlier].id;
                let second = &tools[position].id;
                return Err(ConfigError::new(format!(
                    "`{first}` and `{second}` would both be named `{name}`; give one another `name`"
                )));
            }
        }
        Ok(Self { by_position, positions })
    }

    pub fn get(&self, position: usize) -> Option<&str> {
        self.by_position.get(position).map(Arc::as_ref)
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }
}

fn name_within(tool: &Tool, max_length: usize) -> Arc<str> {
    if (1..=max_length).contains(&tool.name.len()) {
        Arc::from(tool.name.as_str())
    } else {
        Arc::from(with_suffix(&tool.name, &tool.suffix(), max_length))
    }
}
