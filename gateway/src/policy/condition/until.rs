//! The condition that ends a `poll`.

use std::fmt;
use std::sync::LazyLock;

use bytes::Bytes;
use serde_json::Value;
use toolgate_core::interner::Interner;
use toolgate_core::json::{Document, JsonText};
use toolgate_core::settings::ConfigError;

use super::compiled::{Variables, parse, run};
use super::meter::Metered;
use super::reach::Reach;
use super::values::to_cel;
use crate::catalogue::{Polling, Until};
use crate::config::Overrides;

const RESULT: &str = "result";
const MAX_DEPTH: usize = 64;

/// Tenants tend to have the same conditions, so each source text is compiled once.
static COMPILED: LazyLock<Interner<String, CompiledUntil>> = LazyLock::new(Interner::default);

pub fn compile_polls(overrides: &Overrides) -> Result<Vec<Polling>, ConfigError> {
    let mut polls = Vec::new();
    for entry in overrides.entries() {
        let Some(poll) = &entry.changes.poll else { continue };
        let mut polling = Polling { of_override: entry.position, every: poll.every.0, until: None };
        if let Some(source) = &poll.until {
            let compiled = COMPILED.get_or_try(source.clone(), || CompiledUntil::new(source));
            polling.until = Some(compiled.map_err(|error| entry.locate(error.at("until").at("poll")))?);
        }
        polls.push(polling);
    }
    Ok(polls)
}

struct CompiledUntil {
    metered: Metered,
    reach: Reach,
}

impl CompiledUntil {
    fn new(source: &str) -> Result<Self, ConfigError> {
        let program = parse(source, &[RESULT], "`result`")?;
        let metered = Metered::new(program.expression()).map_err(|error| ConfigError::new(error.to_string()))?;
        Ok(Self { metered, reach: Reach::of(program.expression(), RESULT).unwrap_or_default() })
    }
}

impl Until for CompiledUntil {
    /// A body that is not JSON is a string.
    fn holds(&self, body: &Bytes) -> Result<bool, String> {
        self.metered.begin_evaluation().map_err(|error| error.to_string())?;
        let document = match JsonText::check(body) {
            Some(json) => Document::parse(json.bytes(), MAX_DEPTH).map_err(|error| error.to_string())?,
            None => Document::from(&Value::from(String::from_utf8_lossy(body).trim())),
        };
        let result = to_cel(document.root(), &self.reach).map_err(|error| error.to_string())?;
        run(&self.metered, &Variables(&[(RESULT, Some(&*result))])).map_err(|error| error.to_string())
    }
}

impl fmt::Debug for CompiledUntil {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("CompiledUntil").field("reach", &self.reach).finish_non_exhaustive()
    }
}
