//! What a source's tools are about, in a few words.

use std::cmp::Reverse;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use indexmap::IndexMap;
use toolgate_core::Tool;

use super::tool::CuratedTool;

const MAX_TOPICS: usize = 256;
const MAX_TOPIC_BYTES: usize = 40;
const MAX_TOPICS_OF_A_TOOL: usize = 8;
/// Words of a tool's name that say nothing about its subject.
const COMMON_WORDS: [&str; 20] = [
    "add", "all", "and", "api", "create", "delete", "for", "from", "get", "list", "patch", "post", "put", "read",
    "remove", "retrieve", "search", "set", "the", "update",
];

/// The most common topics, each with the positions of its tools.
pub struct Topics(Vec<(String, FixedBitSet)>);

impl Topics {
    pub(super) fn new(tools: &[Arc<CuratedTool>]) -> Self {
        let mut all = IndexMap::<String, Vec<usize>>::new();
        for (position, tool) in tools.iter().enumerate() {
            let topics = topics_of(tool).into_iter().filter(|topic| topic.len() <= MAX_TOPIC_BYTES);
            for topic in topics.take(MAX_TOPICS_OF_A_TOOL) {
                all.entry(topic).or_default().push(position);
            }
        }
        all.sort_by(|_, one, _, other| other.len().cmp(&one.len()));
        let most_common = all.into_iter().take(MAX_TOPICS);
        Self(most_common.map(|(topic, positions)| (topic, positions.into_iter().collect())).collect())
    }

    /// The topics of the tools at `shown`, the most common first.
    pub fn among(&self, shown: &FixedBitSet) -> impl Iterator<Item = &str> {
        let counted = self.0.iter().map(|(topic, tools)| (Reverse(tools.intersection_count(shown)), topic.as_str()));
        let mut counted: Vec<_> = counted.filter(|(count, _)| count.0 > 0).collect();
        counted.sort_unstable();
        counted.into_iter().map(|(_, topic)| topic)
    }
}

/// Its tags, or else the first word of its path, or else the words of its name.
fn topics_of(tool: &Tool) -> Vec<String> {
    if !tool.tags.is_empty() {
        return tool.tags.clone();
    }
    let is_telling = |word: &&str| {
        let is_plain = word.chars().all(|character| character.is_ascii_alphabetic() || matches!(character, '_' | '-'));
        is_plain && word.len() > 2 && !COMMON_WORDS.contains(word)
    };
    if let Some(word) = tool.endpoint.as_ref().and_then(|endpoint| endpoint.path.split(['/', '.']).find(is_telling)) {
        return vec![word.to_owned()];
    }
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for character in tool.name.chars() {
        if follows_lower_case && character.is_ascii_uppercase() {
            spaced.push('_');
        }
        follows_lower_case = character.is_ascii_lowercase();
        spaced.push(character.to_ascii_lowercase());
    }
    spaced.split(['_', '-']).filter(is_telling).map(String::from).collect()
}
