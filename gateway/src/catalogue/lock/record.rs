//! What is reviewed of a tool: what a model reads, where a call goes, and what rules select by.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use serde_transcode::{Transcoder, transcode};
use toolgate_core::Tool;
use toolgate_core::crypto::digest;
use toolgate_core::tool::OutputForm;

pub type Digest = [u8; 32];

/// As compact JSON, which takes a tenth of the memory of a tree.
pub struct Record(Box<str>);

impl Record {
    pub fn of(tool: &Tool) -> Self {
        let sent_as = tool.parameters.iter().map(|it| (&it.argument, format!("{:?} {}", it.location, it.wire_name)));
        let mut facts = match &tool.endpoint {
            Some(endpoint) => json!({"endpoint": endpoint.to_string(), "parameters": sent_as.collect::<Value>()}),
            None => json!({"upstream_name": tool.id}),
        };
        let lists = [("tags", json!(tool.tags)), ("scopes", json!(tool.security))];
        lists.into_iter().filter(|(_, list)| *list != json!([])).for_each(|(key, list)| facts[key] = list);
        let (facts, [common, output]) = (facts.to_string(), tool.listed(OutputForm::Any));
        let open_facts = facts.strip_suffix('}').unwrap_or_default();
        Self([open_facts, r#","definition":{"#, common.trim_start_matches(','), output, "}}"].concat().into())
    }

    /// What stands in a file for a record that is written at `place`.
    pub(super) fn pointing_to(place: &str) -> Self {
        Self(json!(place).to_string().into())
    }

    pub(super) fn place(&self) -> Option<String> {
        self.0.starts_with('"').then(|| serde_json::from_str(&self.0).ok()).flatten()
    }

    pub(super) fn is_whole(&self) -> bool {
        self.0.starts_with('{')
    }

    pub(super) fn text(&self) -> &str {
        &self.0
    }

    /// One that nests too deeply for a tree is its text.
    pub fn tree(&self) -> Value {
        serde_json::from_str(&self.0).unwrap_or_else(|_| self.text().into())
    }

    /// The order of keys is no change.
    pub(super) fn digest(&self) -> Digest {
        let mut tree = self.tree();
        tree.sort_all_objects();
        digest(&[tree.to_string().as_bytes()])
    }

    pub(super) fn definition_size(&self) -> usize {
        #[derive(Deserialize)]
        struct Part<'a> {
            #[serde(borrow)]
            definition: &'a RawValue,
        }
        serde_json::from_str::<Part<'_>>(&self.0).map_or(0, |part| part.definition.get().len())
    }
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || self.tree() == other.tree()
    }
}

impl Serialize for Record {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Transcoder::new(&mut serde_json::Deserializer::from_str(&self.0)).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Record {
    /// Apart from the file around it, so that whatever was shallow enough to be written can be read.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (written, mut compact) = (<&RawValue>::deserialize(deserializer)?, Vec::new());
        let mut reader = serde_json::Deserializer::from_str(written.get());
        transcode(&mut reader, &mut serde_json::Serializer::new(&mut compact)).map_err(de::Error::custom)?;
        String::from_utf8(compact).map(|text| Self(text.into())).map_err(de::Error::custom)
    }
}
