//! Turning the arguments that a caller sent into the ones that rules see and the handler sends.

use std::borrow::Cow;

use serde_json::Value;
use toolgate_core::json::Node;
use toolgate_core::{Arguments, Caller, json};

use super::curation::Curation;
use super::fill::{Fill, FillValue, MAX_QUOTED_KEY_BYTES, convert_claim};
use super::prepare_error::{ArgumentError, ClaimError, PrepareError};
use super::tool::CuratedTool;
use super::withheld::{find_bound_key, find_filled_key, find_hidden_key};

impl Curation {
    /// Fills bound and fixed values into valid `arguments`. This can be done only once.
    pub fn fill(
        &self,
        tool: &CuratedTool,
        arguments: &mut Arguments,
        caller: Option<&Caller>,
    ) -> Result<(), PrepareError> {
        // This refuses the call before anyone is asked to confirm it, and before it counts against a rate limit.
        for header in &self.claim_headers {
            header.value(caller).map_err(ClaimError::from)?;
        }
        if self.bindings.is_empty() && self.hidden.is_empty() && tool.fills.is_empty() {
            return Ok(());
        }
        if let Some(key) = self.find_withheld_key(tool, arguments.root()) {
            let key = json::excerpt(&key, MAX_QUOTED_KEY_BYTES).into_owned();
            return Err(ArgumentError::SetByGateway { key }.into());
        }
        for fill in &tool.fills {
            if let Some(value) = self.value_of(fill, caller)? {
                fill.apply(&value, arguments)?;
            }
        }
        Ok(())
    }

    /// A key in `arguments` that only the gateway may set.
    fn find_withheld_key<'a>(&self, tool: &CuratedTool, arguments: Node<'a>) -> Option<Cow<'a, str>> {
        if let Some(key) = tool.fills.iter().find_map(|fill| find_filled_key(tool, arguments, fill)) {
            return Some(key);
        }
        // A bound or hidden name is refused even in a tool that does not declare it, because the API may still read it.
        if let Some(key) = self.bindings.keys().find_map(|bound| find_bound_key(tool, arguments, bound)) {
            return Some(key);
        }
        self.hidden.iter().enumerate().find_map(|(position, name)| find_hidden_key(tool, arguments, position, name))
    }

    /// Returns `None` for an argument that is left out.
    fn value_of(&self, fill: &Fill, caller: Option<&Caller>) -> Result<Option<Value>, ClaimError> {
        match fill.value {
            FillValue::Hidden { .. } | FillValue::LeftOut => Ok(None),
            FillValue::Fixed { of_override, position } => Ok(self.fixed_value(of_override, position).cloned()),
            FillValue::Bound { binding } => {
                let name = self.bound_claim(binding).unwrap_or_default();
                let Some(claim) = caller.and_then(|caller| caller.claim(name)) else {
                    return Err(ClaimError::Missing { claim: name.to_owned() });
                };
                let Some(value) = convert_claim(claim, &fill.target.kind) else {
                    return Err(ClaimError::Unusable { claim: name.to_owned() });
                };
                Ok(Some(value))
            }
        }
    }

    fn fixed_value(&self, of_override: usize, position: usize) -> Option<&Value> {
        let (_, value) = self.overrides.get(of_override)?.changes.fixed.get_index(position)?;
        Some(value)
    }
}
