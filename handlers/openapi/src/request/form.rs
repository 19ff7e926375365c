//! Writing an object as `application/x-www-form-urlencoded`.

use serde_json::Value;
use toolgate_core::Call;
use toolgate_upstream::media;
use toolgate_upstream::media::MediaKind;

use super::error::ValueError;
use super::escape::Escape;
use super::keys;
use super::style::{self, Pair, non_null_members};
use crate::operation::{FormField, FormFields, Style, Styling};

pub(super) fn encode(value: &Value, fields: &FormFields, call: Call<'_>) -> Result<String, ValueError> {
    let mut form = String::new();
    style::join(&mut form, &pairs(value, fields, call)?, "&", Escape::Everything)?;
    Ok(form)
}

pub(super) fn pairs<'a>(value: &'a Value, fields: &FormFields, call: Call<'_>) -> Result<Vec<Pair<'a>>, ValueError> {
    if !value.is_object() {
        return Err(ValueError::FormNotAnObject);
    }
    let mut pairs = Vec::new();
    for (name, member) in non_null_members(value) {
        let field = fields.get(name);
        let field_pairs = match field.and_then(|field| field.styling) {
            Some(styling) => style::pairs(name, member, styling, Escape::in_query(styling, call))?,
            None => unstyled_pairs(name, member, field)?,
        };
        for pair in &field_pairs {
            keys::check_field(&pair.key, name, call)?;
        }
        pairs.extend(field_pairs);
    }
    Ok(pairs)
}

/// Without a style, an object is written as JSON, and each item of an array by itself.
fn unstyled_pairs<'a>(name: &'a str, value: &'a Value, field: Option<&FormField>) -> Result<Vec<Pair<'a>>, ValueError> {
    if value.is_object() || field.is_some_and(is_json) {
        let encoded = Escape::Everything.apply(&value.to_string())?.into_owned();
        return Ok(vec![Pair { key: name.into(), value: encoded.into() }]);
    }
    style::pairs(name, value, Styling::of(Style::Form(',')), Escape::Everything)
}

/// Whether the spec gives the field a JSON content type.
pub(super) fn is_json(field: &FormField) -> bool {
    field.content_type.as_deref().is_some_and(|stated| media::kind_of(stated) == MediaKind::Json)
}
