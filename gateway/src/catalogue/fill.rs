//! Arguments that the gateway sets in place of the model.

use std::borrow::Cow;

use serde_json::Value;
use toolgate_core::json::{Kind, Node, Rewriter};
use toolgate_core::reserved::Reserved;
use toolgate_core::schema::{Step, WithheldArgument};
use toolgate_core::{Arguments, json};

use super::prepare_error::ArgumentError;

/// How much of a caller's key is quoted in an error.
pub(super) const MAX_QUOTED_KEY_BYTES: usize = 64;

/// Setting a field in each item of an array may add this much to the arguments, and twice their own size.
const FREE_GROWTH_BYTES: usize = 1 << 20;

/// An argument that was taken out of a tool's schema, and what takes its place.
#[derive(Clone, Debug)]
pub(super) struct Fill {
    pub target: WithheldArgument,
    pub value: FillValue,
}

/// A value is named by its position in the curation, so that servers that differ only in values share their tools.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum FillValue {
    Bound {
        binding: usize,
    },
    Fixed {
        of_override: usize,
        position: usize,
    },
    /// By the entry at this position in the source's `hidden`.
    Hidden {
        position: usize,
    },
    LeftOut,
}

impl Fill {
    /// The names that lead from the arguments to the target.
    pub fn path(&self) -> impl Iterator<Item = &str> {
        self.target.steps.iter().map(|step| step.name.as_str())
    }

    /// Whether the target is all of `argument`, and not a field inside it.
    pub fn replaces(&self, argument: &str) -> bool {
        matches!(&self.target.steps[..], [only] if only.name == argument)
    }

    /// Sets the target in `arguments` to `value`.
    pub fn apply(&self, value: &Value, arguments: &mut Arguments) -> Result<(), ArgumentError> {
        let Some((first, rest)) = self.target.steps.split_first() else { return Ok(()) };
        let root = arguments.root();
        let mut setter = Setter {
            rewriter: Rewriter::new(arguments.document()),
            value: value.to_string(),
            max_growth: FREE_GROWTH_BYTES + 2 * arguments.size(),
        };
        match root.get(&first.name) {
            // An array that is null or was not sent has no items to set a field in.
            argument if first.is_array && !rest.is_empty() && argument.is_none_or(|it| it.is_null()) => {}
            Some(argument) => setter.set_below(argument, &first.name, rest)?,
            None => setter.add(root, &first.name, rest),
        }
        if let Some(document) = setter.rewriter.finish() {
            *arguments = Arguments::new(document);
        }
        Ok(())
    }
}

/// Writes the arguments anew with one value set in them.
struct Setter<'a> {
    rewriter: Rewriter<'a>,
    /// As JSON text.
    value: String,
    max_growth: usize,
}

impl<'a> Setter<'a> {
    /// Sets the value at `steps` below `parent`, which is called `name`, and makes the objects on the way.
    fn set_below(&mut self, parent: Node<'a>, name: &str, steps: &[Step]) -> Result<(), ArgumentError> {
        match (parent.kind(), steps) {
            (_, []) | (Kind::Null, _) => self.rewriter.replace(parent, wrap(&self.value, steps).as_bytes()),
            (Kind::Object, [step, rest @ ..]) => self.set_in_object(parent, step, rest)?,
            (Kind::Array, _) => {
                for item in parent.items() {
                    self.set_below(item, name, steps)?;
                    if self.rewriter.growth() > self.max_growth {
                        return Err(ArgumentError::TooManyToFill { name: name.to_owned() });
                    }
                }
            }
            _ => return Err(ArgumentError::NotAnObject { name: name.to_owned() }),
        }
        Ok(())
    }

    fn set_in_object(&mut self, object: Node<'a>, step: &Step, rest: &[Step]) -> Result<(), ArgumentError> {
        let member = object.get(&step.name);
        if !rest.is_empty() {
            // An API that ignores case would let `Meta: null` wipe out what is set in `meta`.
            if let Some((key, _)) = object.members().find(|(key, _)| Reserved::is_respelling(key, &step.name)) {
                let key = json::excerpt(&key, MAX_QUOTED_KEY_BYTES).into_owned();
                return Err(ArgumentError::Respelled { key, name: step.name.clone() });
            }
            if step.is_array && member.is_none_or(Node::is_null) {
                return Ok(());
            }
        }
        match member {
            Some(member) => self.set_below(member, &step.name, rest)?,
            None => self.add(object, &step.name, rest),
        }
        Ok(())
    }

    fn add(&mut self, object: Node<'a>, name: &str, steps: &[Step]) {
        self.rewriter.add_member(object, name, wrap(&self.value, steps).as_bytes());
    }
}

/// The JSON text of new objects that have `value` at `steps`. They end before an array, which has no items yet.
fn wrap<'v>(value: &'v str, steps: &[Step]) -> Cow<'v, str> {
    match steps {
        [] => value.into(),
        [step, _, ..] if step.is_array => "{}".into(),
        [step, rest @ ..] => format!("{{{}:{}}}", Value::from(step.name.as_str()), wrap(value, rest)).into(),
    }
}

/// Converts a claim to one of `types`, which is a schema's `type`.
///
/// An empty claim is refused, because to an API it may mean "no filter".
pub(super) fn convert_claim(claim: &Value, types: &Value) -> Option<Value> {
    let admits = |wanted: &str| json::strings(types).any(|name| name == wanted);
    let admits_numbers = || admits("integer") || admits("number");
    match claim {
        Value::Array(items) if admits("array") && !items.is_empty() && items.iter().all(is_usable_scalar) => {
            Some(claim.clone())
        }
        Value::Object(members) if admits("object") && !members.is_empty() => Some(claim.clone()),
        _ if !is_usable_scalar(claim) => None,
        _ if json::strings(types).next().is_none() => Some(claim.clone()),
        Value::String(_) if admits("string") => Some(claim.clone()),
        Value::Number(_) if admits_numbers() => Some(claim.clone()),
        Value::Bool(_) if admits("boolean") => Some(claim.clone()),
        _ if admits("array") => Some(Value::Array(vec![claim.clone()])),
        Value::String(text) if admits_numbers() => parse_exact_integer(text).map(Value::from),
        Value::Number(_) | Value::Bool(_) if admits("string") => Some(claim.to_string().into()),
        _ => None,
    }
}

fn is_usable_scalar(value: &Value) -> bool {
    value.is_number() || value.is_boolean() || value.as_str().is_some_and(|text| !text.is_empty())
}

/// Refuses spellings such as `007` and `+7`, which would make different claims into one number.
fn parse_exact_integer(text: &str) -> Option<i64> {
    let number: i64 = text.parse().ok()?;
    if number.to_string() == text { Some(number) } else { None }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_claim_is_converted_only_where_it_keeps_its_meaning() {
        for (claim, types, expected) in [
            (json!("7"), json!("integer"), Some(json!(7))),
            (json!("007"), json!("integer"), None),
            (json!("7"), json!("boolean"), None),
            (json!(7), json!("string"), Some(json!("7"))),
            (json!("a"), json!("array"), Some(json!(["a"]))),
            (json!("a"), Value::Null, Some(json!("a"))),
            (json!(["a"]), Value::Null, None),
            (json!(""), json!("string"), None),
            (json!([]), json!("array"), None),
            (json!({}), json!("object"), None),
        ] {
            assert_eq!(convert_claim(&claim, &types), expected, "{claim} as {types}");
        }
    }
}
