//! What a template says of one value.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use toolgate_core::settings::{At, ConfigError, HttpUrl, Secret, not_null};

use super::shape::Shape;
use crate::config::hosts::{check_globs, check_url};
use crate::config::values::{Author, Setting};

/// The value that every tenant has.
pub const ID: &str = "id";

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ValueConfig {
    /// The value is a URL on one of these hosts. Each is a glob: `host` for any port, or `host:port`. Off loopback the
    /// URL must be `https://`, unless its glob starts with `http://`.
    #[serde(deserialize_with = "not_null")]
    pub hosts: Option<Vec<String>>,
    /// The value is a secret. It stands only where secrets do, and is never shown.
    pub secret: bool,
    /// Makes the value optional. A tenant's own must be of the same type.
    #[serde(deserialize_with = "not_null")]
    pub default: Option<Value>,
    /// Tells whoever adds a tenant what to give.
    pub description: Option<String>,
}

impl ValueConfig {
    pub(super) fn check(&self, name: &str) -> Result<(), ConfigError> {
        let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        if !is_word || !name.starts_with(char::is_alphabetic) {
            return Err(ConfigError::new("a value's name is a letter, and then letters, digits, `_` and `-`"));
        }
        if name == ID {
            return Err(ConfigError::new("this is the tenant's id, which is not declared"));
        }
        if self.secret && (self.hosts.is_some() || self.default.is_some()) {
            return Err(ConfigError::new("a secret has no `hosts` and no `default`"));
        }
        if let Some(hosts) = &self.hosts {
            check_globs(hosts).at("hosts")?;
        }
        Ok(())
    }

    /// No error repeats the value, which may be a secret under the wrong name.
    pub(super) fn resolve(&self, given: Option<&Setting>, author: Author) -> Result<Setting, ConfigError> {
        match given {
            None => match &self.default {
                Some(default) => self.resolve_data(default),
                None => Err(ConfigError::new("the template needs this value, and it is missing")),
            },
            Some(Setting::Data(value)) if !self.secret => self.resolve_data(value),
            Some(Setting::Data(value)) if author == Author::Operator => {
                match <Secret as Deserialize>::deserialize(value) {
                    Ok(secret) => Ok(Setting::SecretAt(secret)),
                    Err(error) => Err(ConfigError::new(error.to_string())),
                }
            }
            Some(Setting::Data(_)) => Err(ConfigError::new("this is a secret, and was not given as one")),
            Some(Setting::SecretText(text)) if text.trim().is_empty() => Err(ConfigError::new("the secret is empty")),
            Some(secret) if self.secret => Ok(secret.clone()),
            Some(_) => Err(ConfigError::new("this was given as a secret, and the template does not take it as one")),
        }
    }

    fn resolve_data(&self, value: &Value) -> Result<Setting, ConfigError> {
        if value.is_null() {
            return Err(ConfigError::new("this key has no value; give it one, or remove it"));
        }
        if let Some(default) = &self.default
            && type_name(default) != type_name(value)
        {
            return Err(ConfigError::new(format!("give a value of its default's type: {}", type_name(default))));
        }
        if let Some(hosts) = &self.hosts {
            check_url(&HttpUrl::try_from(value.as_str().unwrap_or_default().to_owned())?, hosts)?;
        }
        Ok(Setting::Data(value.clone()))
    }

    /// `shape` is that of a place where the value stands.
    pub(super) fn type_name(&self, shape: Option<Shape>) -> &'static str {
        match (&self.default, shape) {
            _ if self.secret => "secret",
            _ if self.hosts.is_some() => "url",
            (Some(default), _) => type_name(default),
            (None, None | Some(Shape::Any)) => "any",
            (None, Some(shape)) => type_name(&shape.example(0)),
        }
    }
}

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::String(_) => "text",
        Value::Number(_) => "number",
        Value::Bool(_) => "boolean",
        Value::Array(_) => "list",
        Value::Object(_) | Value::Null => "any",
    }
}
