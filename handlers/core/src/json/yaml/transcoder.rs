//! Writing JSON straight from a parser's events. A tree of a large spec would take seven times its size.

use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use crate::budget;

/// The parser remembers the keys of each open mapping, at about 100 bytes for one.
const MAX_OPEN_KEYS: usize = 500_000;
const STEPS_PER_VALUE: usize = 32;

/// Appends one value to `out` as JSON.
pub(super) struct Transcoder<'a> {
    out: &'a mut Vec<u8>,
    max_bytes: usize,
    /// The keys so far of the mappings around the value.
    open_keys: usize,
}

impl<'a> Transcoder<'a> {
    pub(super) fn new(out: &'a mut Vec<u8>, max_bytes: usize) -> Self {
        Self { out, max_bytes, open_keys: 0 }
    }

    fn nested(&mut self) -> Transcoder<'_> {
        Transcoder { out: self.out, max_bytes: self.max_bytes, open_keys: self.open_keys }
    }

    fn scalar<E: de::Error>(self, value: impl serde::Serialize) -> Result<(), E> {
        serde_json::to_writer(self.out, &value).map_err(E::custom)
    }

    /// Ends an array or an object, in place of the comma that follows its last entry.
    fn close(self, bracket: u8) {
        self.out.pop_if(|last| *last == b',');
        self.out.push(bracket);
    }
}

impl<'de> DeserializeSeed<'de> for Transcoder<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        if self.out.len() > self.max_bytes {
            return Err(de::Error::custom("with its aliases expanded, the document is over the size limit"));
        }
        if self.open_keys > MAX_OPEN_KEYS {
            return Err(de::Error::custom(format!("a mapping is over the limit of {MAX_OPEN_KEYS} keys")));
        }
        budget::spend(STEPS_PER_VALUE).map_err(|_| de::Error::custom("reading it is over the limit on work"))?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Transcoder<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value that JSON can hold")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.scalar(())
    }

    fn visit_none<E: de::Error>(self) -> Result<(), E> {
        self.scalar(())
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_i128<E: de::Error>(self, value: i128) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_u128<E: de::Error>(self, value: u128) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_bytes<E: de::Error>(self, value: &[u8]) -> Result<(), E> {
        self.scalar(String::from_utf8_lossy(value))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        self.out.push(b'[');
        while items.next_element_seed(self.nested())?.is_some() {
            self.out.push(b',');
        }
        self.close(b']');
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<(), A::Error> {
        self.out.push(b'{');
        // Asking for a string keeps the spelling of keys such as `200` and `1.10`.
        while let Some(key) = members.next_key::<Option<String>>()? {
            self.nested().scalar(key.as_deref().unwrap_or("null"))?;
            self.out.push(b':');
            self.open_keys += 1;
            members.next_value_seed(self.nested())?;
            self.out.push(b',');
        }
        self.close(b'}');
        Ok(())
    }
}
