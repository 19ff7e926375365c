//! From the arguments that a caller sent to the ones that rules see and the handler sends.

use serde_json::{Map, Value};
use toolgate_core::json::{Reader, excerpt};
use toolgate_core::reserved::{Reserved, same_name, sets};
use toolgate_core::schema::{Step, describe_faults, strings_meant_as_json};
use toolgate_core::tool::Location;
use toolgate_core::{Arguments, Caller, json};

use super::CuratedTool;
use super::curation::{Curation, Fill, FillValue};
use crate::catalogue::trim::PICK;

/// JSON in a string may itself hold JSON in a string.
const MOST_UNWRAPPINGS: usize = 3;

/// Why a call cannot be made. The messages are written for the model.
pub enum Unfit {
    Arguments(String),
    /// A claim that is bound is missing or unusable.
    Token(String),
}

impl From<String> for Unfit {
    fn from(message: String) -> Self {
        Self::Arguments(message)
    }
}

impl Curation {
    /// Validates `arguments` and fills in bound and fixed values.
    pub fn prepare(
        &self,
        tool: &CuratedTool,
        arguments: &mut Arguments,
        caller: Option<&Caller>,
        max_depth: usize,
    ) -> Result<(), Unfit> {
        drop_nulls(tool, arguments);
        validate(tool, arguments, max_depth)?;
        if !(self.bindings.is_empty() && tool.fills.is_empty()) {
            self.refuse_withheld(tool, arguments.as_value())?;
        }
        for fill in &tool.fills {
            if let (Some(value), Some((first, rest))) =
                (self.value_of(fill, caller).map_err(Unfit::Token)?, fill.target.steps.split_first())
                && !(first.is_array && !rest.is_empty() && arguments.get(&first.name).is_none())
            {
                put(arguments.edit(&first.name)?, &first.name, rest, &value)?;
            }
        }
        Ok(())
    }

    /// A bound name is refused even in tools that do not declare it: their API may still read it.
    fn refuse_withheld(&self, tool: &CuratedTool, arguments: &Value) -> Result<(), String> {
        let refuse = |key: &str| Err(format!("`{}` is set by the gateway; leave it out.", excerpt(key, 64)));
        for fill in &tool.fills {
            let path: Vec<&str> = fill.target.steps.iter().map(|step| step.name.as_str()).collect();
            if let Some(key) = find_key(arguments, &path, tool) {
                return refuse(key);
            }
        }
        for bound in self.bindings.keys() {
            let path: Vec<&str> = bound.split('.').collect();
            let (body, field) = (&arguments["body"], path.strip_prefix(&["body"]).unwrap_or(&path));
            // In the matrix style, an object's keys become parameters of the path.
            let in_path = tool.parameters.iter().filter(|parameter| parameter.location == Location::Path);
            let found = find_key(arguments, &path, tool)
                .or_else(|| find_nested(body, &[bound]))
                .or_else(|| find_nested(body, field))
                .or_else(|| find_in_patch(body, field))
                .or_else(|| in_path.into_iter().find_map(|it| find_nested(&arguments[&it.argument], &[bound])));
            if let Some(key) = found {
                return refuse(key);
            }
        }
        Ok(())
    }

    fn value_of(&self, fill: &Fill, caller: Option<&Caller>) -> Result<Option<Value>, String> {
        match fill.value {
            FillValue::LeftOut => Ok(None),
            FillValue::Fixed { of_override, position } => {
                let fixed = self.overrides.get_index(of_override).and_then(|(_, own)| own.fixed.get_index(position));
                Ok(fixed.map(|(_, value)| value.clone()))
            }
            FillValue::Bound(position) => {
                let name = self.bindings.get_index(position).map_or("", |(_, binding)| &binding.claim);
                let claim = caller.and_then(|caller| caller.claim(name));
                let claim =
                    claim.ok_or_else(|| format!("This tool needs the claim `{name}`, which your token lacks."))?;
                let unfit = || format!("The claim `{name}` of your token is not a value that this tool can use.");
                as_kind(claim, &fill.target.kind).map(Some).ok_or_else(unfit)
            }
        }
    }
}

/// Null stands for an absent parameter. In a required body it is a value like any other.
fn drop_nulls(tool: &CuratedTool, arguments: &mut Arguments) {
    if !json::members(arguments.as_value()).any(|(_, value)| value.is_null()) {
        return;
    }
    if tool.trimming.as_ref().is_some_and(|it| it.is_pickable) && arguments.get(PICK).is_some_and(Value::is_null) {
        arguments.remove(PICK);
    }
    for parameter in &tool.parameters {
        let keeps_null =
            parameter.location == Location::Argument || (parameter.location == Location::Body && parameter.is_required);
        if !keeps_null && arguments.get(&parameter.argument).is_some_and(Value::is_null) {
            arguments.remove(&parameter.argument);
        }
    }
}

fn validate(tool: &CuratedTool, arguments: &mut Arguments, max_depth: usize) -> Result<(), String> {
    let validator = tool.input.validator().map_err(|error| format!("This tool's schema cannot be used: {error}"))?;
    for unwrapped in 0.. {
        if validator.is_valid(arguments.as_value()) {
            return Ok(());
        }
        let mut changed = false;
        if unwrapped < MOST_UNWRAPPINGS {
            for pointer in strings_meant_as_json(validator, arguments.as_value()) {
                changed |= parse_in_place(arguments, &pointer, max_depth).is_some();
            }
        }
        if !changed {
            break;
        }
    }
    let faults = describe_faults(validator, arguments.as_value());
    Err(format!("The arguments are not valid, so nothing was sent:\n{faults}"))
}

/// Replaces the string at `pointer` by the JSON that it holds.
fn parse_in_place(arguments: &mut Arguments, pointer: &str, max_depth: usize) -> Option<()> {
    let text = arguments.as_value().pointer(pointer)?.as_str()?.to_owned();
    let depth_left = max_depth.saturating_sub(pointer.matches('/').count());
    let below = pointer.strip_prefix('/')?;
    let (name, rest) = below.split_at(below.find('/').unwrap_or(below.len()));
    let name = name.replace("~1", "/").replace("~0", "~");
    if rest.is_empty() {
        return arguments.set_from_text(&name, text.into(), depth_left).ok();
    }
    let mut reader = Reader::new(text.as_bytes(), depth_left).ok()?;
    let value = reader.value().ok()?;
    reader.finish().ok().filter(|()| reader.rounded_numbers() == 0)?;
    *arguments.edit(&name).ok()?.pointer_mut(rest)? = value;
    Some(())
}

/// The key in `arguments` that would set what `path` names.
fn find_key<'a>(arguments: &'a Value, path: &[&str], tool: &CuratedTool) -> Option<&'a str> {
    let (first, rest) = path.split_first()?;
    json::members(arguments).find_map(|(key, value)| match rest.is_empty() {
        // A declared parameter has a name of its own on the wire.
        true => (key == first || (sets(key, first) && tool.parameters.iter().all(|known| known.argument != *key)))
            .then_some(key.as_str())
            .filter(|key| is_withheld_or_unknown(key, tool)),
        false => find_nested(value, rest).filter(|_| sets(key, first)),
    })
}

fn is_withheld_or_unknown(argument: &str, tool: &CuratedTool) -> bool {
    tool.parameters.iter().all(|known| known.argument != argument)
        || tool.fills.iter().any(|fill| matches!(&fill.target.steps[..], [only] if only.name == argument))
}

fn find_nested<'a>(value: &'a Value, path: &[&str]) -> Option<&'a str> {
    let (first, rest) = path.split_first()?;
    if let Value::Array(items) = value {
        return items.iter().find_map(|item| find_nested(item, path));
    }
    let joined = (!rest.is_empty()).then(|| path.join("."));
    json::members(value).find_map(|(key, inner)| {
        if sets(key, joined.as_deref().unwrap_or(first)) {
            return Some(key.as_str());
        }
        if rest.is_empty() || !sets(key, first) {
            return None;
        }
        // Forms and some JSON APIs take `a.b` or `a[0][b]` as a way into `a`.
        match path_below(key.split(['.', '[', ']']), path) {
            Some([]) => Some(key.as_str()),
            below => find_nested(inner, below.unwrap_or(rest)),
        }
    })
}

/// The pointer of a JSON Patch operation that would change what `path` names, or replace something around it.
fn find_in_patch<'a>(body: &'a Value, path: &[&str]) -> Option<&'a str> {
    let changes = json::items(body).iter().filter(|it| it["op"].is_string() && it["op"] != "test");
    let mut pointers = changes.flat_map(|it| [&it["path"], &it["from"]]).filter_map(Value::as_str);
    pointers.find(|pointer| path_below(pointer.split('/'), path).is_some())
}

/// What is left of `path` once `steps` are taken, leaving out positions in arrays. `None` if they lead elsewhere.
fn path_below<'a, 'p>(steps: impl Iterator<Item = &'a str>, path: &'p [&'p str]) -> Option<&'p [&'p str]> {
    let mut left = path;
    for step in steps {
        match left.split_first() {
            None => break,
            Some((name, rest)) if same_name(step, name) => left = rest,
            Some(_) if step.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') => {}
            Some(_) => return None,
        }
    }
    Some(left)
}

/// Sets `value` at `steps` below `place`, which is called `name`, making the objects on the way.
fn put(place: &mut Value, name: &str, steps: &[Step], value: &Value) -> Result<(), String> {
    let Some((step, rest)) = steps.split_first() else {
        *place = value.clone();
        return Ok(());
    };
    if place.is_null() {
        *place = Map::new().into();
    }
    let members = match place {
        Value::Array(items) => return items.iter_mut().try_for_each(|item| put(item, name, steps, value)),
        Value::Object(members) => members,
        _ => return Err(format!("`{name}` must be an object, because the gateway sets a field inside it.")),
    };
    if rest.is_empty() {
        members.insert(step.name.clone(), value.clone());
        return Ok(());
    }
    // An API that ignores case would let `Meta: null` wipe out what is set in `meta`.
    if let Some(key) = members.keys().find(|key| Reserved::is_respelling(key, &step.name)) {
        return Err(format!("`{}` must be written `{}`.", excerpt(key, 64), step.name));
    }
    let has_no_items = step.is_array && members.get(&step.name).is_none_or(Value::is_null);
    if has_no_items { Ok(()) } else { put(members.entry(&step.name).or_insert(Value::Null), &step.name, rest, value) }
}

/// A claim as a value of the JSON type `kind`. An empty one is unfit: to an API it may mean "no filter".
fn as_kind(claim: &Value, kind: &Value) -> Option<Value> {
    let admits = |wanted: &str| json::strings(kind).any(|kind| kind == wanted);
    let admits_anything = json::strings(kind).next().is_none();
    let is_plain =
        |value: &Value| value.is_number() || value.is_boolean() || value.as_str().is_some_and(|s| !s.is_empty());
    match claim {
        Value::Array(items) => {
            (admits("array") && !items.is_empty() && items.iter().all(is_plain)).then(|| claim.clone())
        }
        Value::Object(members) => (admits("object") && !members.is_empty()).then(|| claim.clone()),
        _ if !is_plain(claim) => None,
        _ if admits_anything => Some(claim.clone()),
        Value::String(_) if admits("string") => Some(claim.clone()),
        Value::Number(_) if admits("integer") || admits("number") => Some(claim.clone()),
        Value::Bool(_) if admits("boolean") => Some(claim.clone()),
        _ if admits("array") => Some(Value::Array(vec![claim.clone()])),
        Value::String(text) => {
            let number = text.parse::<i64>().ok().filter(|number| number.to_string() == *text);
            number.filter(|_| admits("integer") || admits("number")).map(Value::from)
        }
        other => admits("string").then(|| other.to_string().into()),
    }
}
