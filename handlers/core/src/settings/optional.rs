//! Keys that may be left out, but not left empty.

use serde::{Deserialize, Deserializer, de};

/// Reads an optional key that restricts something. If it could be left empty by accident, it would restrict nothing.
pub fn not_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Option<T>, D::Error> {
    match Option::<T>::deserialize(input)? {
        Some(value) => Ok(Some(value)),
        None => Err(de::Error::custom("this key has no value; give it one, or remove it")),
    }
}
