//! The arguments of one call.

use bytes::Bytes;
use serde_json::{Map, Value};

use crate::failure::{Blame, Classify, Retry};
use crate::json::{self, JsonError, Kind, Reader};

/// The arguments as values, for validation and rules, together with the text that the caller wrote for them.
///
/// Sending the caller's text saves serializing it again, and keeps numbers that a [`Value`] would round.
#[derive(Clone, Debug)]
pub struct Arguments {
    /// This is always an object.
    values: Value,
    /// These are in the order of `values`. An argument loses its entry when it is changed.
    originals: Vec<OriginalText>,
}

/// The caller's text of one argument. It is kept for arrays, objects and rounded numbers.
#[derive(Clone, Debug)]
struct OriginalText {
    name: String,
    text: Bytes,
    is_rounded: bool,
}

/// An argument would have to be written anew from its value, in which a number has been rounded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{argument}` holds a number with more digits than can be passed on exactly here; shorten it")]
pub struct TooManyDigits {
    pub argument: String,
}

impl Classify for TooManyDigits {
    fn blame(&self) -> Blame {
        Blame::Caller
    }

    fn retry(&self) -> Retry {
        Retry::Useless
    }
}

impl Default for Arguments {
    fn default() -> Self {
        Map::new().into()
    }
}

impl From<Map<String, Value>> for Arguments {
    fn from(values: Map<String, Value>) -> Self {
        Self { values: Value::Object(values), originals: Vec::new() }
    }
}

impl Arguments {
    /// Reads the next value of `reader`, which must be an object. `input` is the whole text that `reader` reads.
    pub fn read(reader: &mut Reader<'_>, input: &Bytes) -> Result<Self, JsonError> {
        let mut values = Map::new();
        let mut originals = Vec::new();
        reader.members(|reader, name| {
            let is_container = matches!(reader.kind()?, Kind::Object | Kind::Array);
            let rounded_before = reader.rounded_numbers();
            let (value, span) = reader.spanned(Reader::value)?;
            let is_rounded = reader.rounded_numbers() > rounded_before;
            if is_container || is_rounded {
                originals.push(OriginalText { name: name.to_owned(), text: input.slice(span), is_rounded });
            }
            values.insert(name.to_owned(), value);
            Ok(())
        })?;
        Ok(Self { values: Value::Object(values), originals })
    }

    /// Reads a text that is one JSON object and nothing else.
    pub fn parse(input: &Bytes, max_depth: usize) -> Result<Self, JsonError> {
        let mut reader = Reader::new(input, max_depth)?;
        let arguments = Self::read(&mut reader, input)?;
        reader.finish()?;
        Ok(arguments)
    }

    /// All arguments, as one JSON object.
    pub fn as_value(&self) -> &Value {
        &self.values
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.values.get(name)
    }

    /// One argument as JSON text, with every digit that the caller wrote.
    pub fn text(&self, name: &str) -> Option<Bytes> {
        if let Some(original) = self.original(name) {
            return Some(original.text.clone());
        }
        Some(self.get(name)?.to_string().into())
    }

    /// Appends all arguments as one JSON object, with every digit that the caller wrote.
    pub fn write(&self, out: &mut Vec<u8>) {
        let mut originals = self.originals.iter().peekable();
        out.push(b'{');
        for (name, value) in json::members(&self.values) {
            json::push_string(out, name);
            out.push(b':');
            match originals.next_if(|original| original.name == *name) {
                Some(original) => out.extend_from_slice(&original.text),
                None => json::push_value(out, value),
            }
            out.push(b',');
        }
        out.pop_if(|last| *last == b',');
        out.push(b'}');
    }

    /// Whether the value of `name` is only close to what the caller wrote.
    pub fn is_rounded(&self, name: &str) -> bool {
        self.original(name).is_some_and(|original| original.is_rounded)
    }

    pub fn has_rounded_numbers(&self) -> bool {
        self.originals.iter().any(|original| original.is_rounded)
    }

    /// An argument to change in place. One that was not given is added as null.
    pub fn edit(&mut self, name: &str) -> Result<&mut Value, TooManyDigits> {
        if self.is_rounded(name) {
            return Err(TooManyDigits { argument: name.to_owned() });
        }
        self.originals.retain(|original| original.name != name);
        Ok(&mut self.values[name])
    }

    pub fn remove(&mut self, name: &str) -> Option<Value> {
        self.originals.retain(|original| original.name != name);
        self.values.as_object_mut()?.shift_remove(name)
    }

    /// Sets an argument from JSON text.
    pub fn set_from_text(&mut self, name: &str, text: Bytes, max_depth: usize) -> Result<(), JsonError> {
        let mut reader = Reader::new(&text, max_depth)?;
        let value = reader.value()?;
        reader.finish()?;
        let is_rounded = reader.rounded_numbers() > 0;
        // Removing it first puts it last in both the values and the originals, which `write` needs in one order.
        self.remove(name);
        self.values[name] = value;
        self.originals.push(OriginalText { name: name.to_owned(), text, is_rounded });
        Ok(())
    }

    fn original(&self, name: &str) -> Option<&OriginalText> {
        self.originals.iter().find(|original| original.name == name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_numbers_are_written_as_they_came_or_not_at_all() {
        let text = r#"{"a":123456789012345678901234567890,"b":"x","body":{"n":0.1234567890123456789012}}"#;
        let mut arguments = Arguments::parse(&text.into(), 8).unwrap();
        *arguments.edit("b").unwrap() = "y".into();
        let mut out = Vec::new();
        arguments.write(&mut out);
        assert_eq!(String::from_utf8(out).unwrap(), text.replace('x', "y"));
        assert!(arguments.edit("body").unwrap_err().to_string().contains("`body`"));
    }
}
