//! Converting JSON to CEL's values, which borrow its strings.

use std::borrow::Cow;
use std::collections::HashMap;

use cel::common::types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelUInt};
use cel::common::value::Val;
use serde_json::{Number, Value};
use toolgate_core::arguments::TooManyNodes;
use toolgate_core::budget;
use toolgate_core::json::{self, Kind, Node};

use super::error::ConditionError;
use super::reach::Reach;

const STEPS_PER_VALUE: usize = 10;
const STEPS_PER_KEY: usize = 2;
const TEXT_BYTES_PER_STEP: usize = 32;

pub(super) type CelValue<'a> = Box<dyn Val + 'a>;

/// JSON as a tree, or as text that is read in place.
pub(super) trait Json<'a>: Copy {
    fn shape(self) -> Shape<'a>;
    fn items(self) -> impl Iterator<Item = Self>;
    fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Self)>;
}

pub(super) enum Shape<'a> {
    Null,
    Boolean(bool),
    Number(Number),
    String(Cow<'a, str>),
    Array,
    Object,
}

/// Converts the parts of `value` that are within `reach`.
pub(super) fn to_cel<'a>(value: impl Json<'a>, reach: &Reach) -> Result<CelValue<'a>, ConditionError> {
    convert(value, reach, &mut 0)
}

fn convert<'a>(value: impl Json<'a>, reach: &Reach, node_count: &mut usize) -> Result<CelValue<'a>, ConditionError> {
    budget::spend(STEPS_PER_VALUE)?;
    *node_count += 1;
    TooManyNodes::check(*node_count)?;
    Ok(match value.shape() {
        Shape::Null => Box::new(CelNull),
        Shape::Boolean(flag) => Box::new(CelBool::from(flag)),
        Shape::Number(number) => number_to_cel(&number),
        Shape::String(text) => {
            budget::spend(text.len() / TEXT_BYTES_PER_STEP)?;
            Box::new(CelString::from(text))
        }
        Shape::Array => {
            let mut items = Vec::new();
            if let Some(of_items) = if reach.is_whole { Some(reach) } else { reach.items.as_deref() } {
                for item in value.items() {
                    items.push(convert(item, of_items, node_count)?);
                }
            }
            Box::new(CelList::from(items))
        }
        Shape::Object => {
            let mut members = HashMap::new();
            for (key, member) in value.members() {
                budget::spend(STEPS_PER_KEY + key.len() / TEXT_BYTES_PER_STEP)?;
                let of_member = match reach.fields.get(&*key) {
                    _ if reach.is_whole => reach,
                    Some(of_field) => of_field,
                    None if reach.items.is_some() => &Reach::default(),
                    None => continue,
                };
                *node_count += 1;
                members.insert(CelMapKey::String(key.into()), convert(member, of_member, node_count)?);
            }
            Box::new(CelMap::from(members))
        }
    })
}

/// Whole numbers become `int`, which is what literals are. The library's own conversion makes them `uint`.
fn number_to_cel<'a>(number: &Number) -> CelValue<'a> {
    if let Some(whole) = number.as_i64() {
        Box::new(CelInt::from(whole))
    } else if let Some(large) = number.as_u64() {
        Box::new(CelUInt::from(large))
    } else {
        Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN)))
    }
}

impl<'a> Json<'a> for Node<'a> {
    fn shape(self) -> Shape<'a> {
        match self.kind() {
            Kind::Null => Shape::Null,
            Kind::Boolean => self.as_bool().map_or(Shape::Null, Shape::Boolean),
            Kind::Number => self.as_number().map_or(Shape::Null, Shape::Number),
            Kind::String => self.as_str().map_or(Shape::Null, Shape::String),
            Kind::Array => Shape::Array,
            Kind::Object => Shape::Object,
        }
    }

    fn items(self) -> impl Iterator<Item = Self> {
        Node::items(self)
    }

    fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        Node::members(self)
    }
}

impl<'a> Json<'a> for &'a Value {
    fn shape(self) -> Shape<'a> {
        match self {
            Value::Null => Shape::Null,
            Value::Bool(flag) => Shape::Boolean(*flag),
            Value::Number(number) => Shape::Number(number.clone()),
            Value::String(text) => Shape::String(text.into()),
            Value::Array(_) => Shape::Array,
            Value::Object(_) => Shape::Object,
        }
    }

    fn items(self) -> impl Iterator<Item = Self> {
        json::items(self).iter()
    }

    fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        json::members(self).map(|(key, member)| (key.into(), member))
    }
}
