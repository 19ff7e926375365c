//! Which tools of a source have a given field in their arguments.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use parking_lot::Mutex;
use toolgate_core::schema::Presence;

use super::tool::CuratedTool;

const MAX_CACHED_PATHS: usize = 256;

/// The positions of the tools that may be called with one field.
pub struct FieldHolders {
    pub declaring: FixedBitSet,
    /// These take fields of any name in that place.
    pub free_form: FixedBitSet,
}

/// Finding a field parses schemas, and the servers that share a spec tend to ask for the same ones.
#[derive(Default)]
pub(super) struct FieldCache(Mutex<HashMap<Vec<String>, Arc<FieldHolders>>>);

impl FieldCache {
    pub fn holders(&self, tools: &[Arc<CuratedTool>], path: &[String]) -> Arc<FieldHolders> {
        if let Some(holders) = self.0.lock().get(path) {
            return holders.clone();
        }
        let none = FixedBitSet::with_capacity(tools.len());
        let mut holders = FieldHolders { declaring: none.clone(), free_form: none };
        for (position, tool) in tools.iter().enumerate() {
            match presence(tool, path) {
                Presence::Declared => holders.declaring.insert(position),
                Presence::FreeForm => holders.free_form.insert(position),
                Presence::Absent => {}
            }
        }
        let holders = Arc::new(holders);
        let mut cache = self.0.lock();
        if cache.len() >= MAX_CACHED_PATHS {
            cache.clear();
        }
        cache.insert(path.to_vec(), holders.clone());
        holders
    }
}

fn presence(tool: &CuratedTool, path: &[String]) -> Presence {
    match path {
        [argument] if tool.declares(argument) => Presence::Declared,
        // An operation has no arguments but its parameters.
        [argument, ..] if tool.endpoint.is_some() && !tool.declares(argument) => Presence::Absent,
        _ => tool.input.presence(path),
    }
}
