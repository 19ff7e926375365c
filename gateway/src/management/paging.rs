//! Lists come a page at a time. A cursor is the key of the page's last row, so rows that come and go shift nothing.

use std::borrow::Cow;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

use super::problem::Problem;
use crate::store::database::Page;

const DEFAULT_LIMIT: u32 = 100;
const MAX_LIMIT: u32 = 1000;

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Limit(u32);

impl Default for Limit {
    fn default() -> Self {
        Self(DEFAULT_LIMIT)
    }
}

impl TryFrom<String> for Limit {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let limit = text.parse().ok().filter(|limit| (1..=MAX_LIMIT).contains(limit));
        limit.map(Self).ok_or_else(|| format!("give a whole number from 1 to {MAX_LIMIT}"))
    }
}

impl JsonSchema for Limit {
    fn schema_name() -> Cow<'static, str> {
        "Limit".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let description = "The most that a page holds.";
        json_schema!({"type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT, "description": description})
    }
}

/// The `next` of the page before.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Cursor(String);

/// The parameters of a list without filters.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Unfiltered {
    pub limit: Limit,
    pub cursor: Cursor,
}

pub struct Paging {
    after: String,
    limit: u32,
}

impl Paging {
    pub fn new(cursor: &Cursor, limit: Limit) -> Result<Self, Problem> {
        let after = BASE64_URL_SAFE_NO_PAD.decode(&cursor.0).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        Ok(Self { after: after.filter(|after| !after.contains('\0')).ok_or_else(bad_cursor)?, limit: limit.0 })
    }

    /// It has one row too many, which tells whether there is a next page.
    pub fn page(&self) -> Page<'_> {
        Page { after: &self.after, limit: self.limit + 1 }
    }

    /// Cuts `rows` to the limit, and returns the cursor of the next page if there is one.
    pub fn cut<T>(&self, rows: &mut Vec<T>, key: impl Fn(&T) -> String) -> Option<String> {
        if rows.len() <= self.limit as usize {
            return None;
        }
        rows.truncate(self.limit as usize);
        Some(BASE64_URL_SAFE_NO_PAD.encode(key(rows.last()?)))
    }
}

pub fn bad_cursor() -> Problem {
    Problem::invalid("cursor: this is not the `next` of a page of this list")
}
