//! The condition that ends a `poll`.

use std::fmt;
use std::sync::LazyLock;

use bytes::Bytes;
use serde_json::Value;
use toolgate_core::Arguments;
use toolgate_core::interner::Interner;
use toolgate_core::json::JsonText;
use toolgate_core::settings::ConfigError;

use super::analysis::VariablePath;
use super::compiled::{parse, paths_into, run};
use super::meter::Metered;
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
    /// The parts of `result` that it can reach. Only these are converted, since a reply may be large.
    reachable: Vec<VariablePath>,
}

impl CompiledUntil {
    fn new(source: &str) -> Result<Self, ConfigError> {
        let program = parse(source, &[RESULT], "`result`")?;
        let metered = Metered::new(program.expression()).map_err(|error| ConfigError::new(error.to_string()))?;
        Ok(Self { metered, reachable: paths_into(&program, RESULT) })
    }

    /// A body that is not JSON is a string.
    fn reachable_parts(&self, body: &Bytes) -> Result<Value, String> {
        let Some(json) = JsonText::check(body) else { return Ok(String::from_utf8_lossy(body).trim().into()) };
        // Only an object can be read in part, and a body need not be one.
        let wrapped = Bytes::from(format!(r#"{{"{RESULT}":{}}}"#, json.as_str()));
        let object = Arguments::parse(&wrapped, MAX_DEPTH).map_err(|error| error.to_string())?;
        let paths: Vec<_> = self.reachable.iter().map(|path| [&[RESULT.to_owned()], &path[..]].concat()).collect();
        let mut parts = object.parts(&paths).map_err(|error| error.to_string())?;
        Ok(parts.get_mut(RESULT).map(Value::take).unwrap_or_default())
    }
}

impl Until for CompiledUntil {
    fn holds(&self, body: &Bytes) -> Result<bool, String> {
        self.metered.begin_evaluation().map_err(|error| error.to_string())?;
        let result = self.reachable_parts(body)?;
        run(&self.metered, &[(RESULT, &result, &self.reachable)]).map_err(|error| error.to_string())
    }
}

impl fmt::Debug for CompiledUntil {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("CompiledUntil").field("reachable", &self.reachable).finish_non_exhaustive()
    }
}
