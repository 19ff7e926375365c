//! The values of one tenant.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use toolgate_core::settings::Secret;

use super::unique_members::UniqueMembers;

/// By name. There are few, and there may be a hundred thousand tenants, so this is a plain list.
#[derive(Clone, Debug, Default, PartialEq, JsonSchema)]
#[schemars(inline)]
pub struct Values(#[schemars(with = "IndexMap<String, Value>")] Arc<[(Box<str>, Setting)]>);

#[derive(Clone, PartialEq)]
pub enum Setting {
    Data(Value),
    SecretText(Arc<str>),
    SecretAt(Secret),
}

/// Who gave a tenant's values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Author {
    /// The operator, who says where a secret is kept.
    Operator,
    /// Someone who can name nothing of the gateway's. Their secrets are text.
    Customer,
}

impl Values {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Setting)> {
        self.0.iter().map(|(name, setting)| (&**name, setting))
    }

    pub fn get(&self, name: &str) -> Option<&Setting> {
        self.iter().find(|(own, _)| *own == name).map(|(_, setting)| setting)
    }

    /// All but the secrets.
    pub fn data(&self) -> Map<String, Value> {
        let mut data = Map::new();
        for (name, setting) in self.iter() {
            if let Setting::Data(value) = setting {
                data.insert(name.to_owned(), value.clone());
            }
        }
        data
    }

    /// Whether each secret that `earlier` has as text is still here.
    pub fn has_secrets_of(&self, earlier: &Self) -> bool {
        let mut secrets = earlier.iter().filter(|(_, setting)| matches!(setting, Setting::SecretText(_)));
        secrets.all(|(name, setting)| self.get(name) == Some(setting))
    }
}

impl FromIterator<(Box<str>, Setting)> for Values {
    fn from_iter<I: IntoIterator<Item = (Box<str>, Setting)>>(settings: I) -> Self {
        Self(settings.into_iter().collect())
    }
}

/// It shows nothing, because what is given as data may be a secret that was pasted in.
impl fmt::Debug for Setting {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("[value]")
    }
}

/// Everything is data at first. Only the template says which values are secrets.
impl<'de> Deserialize<'de> for Values {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let members = UniqueMembers::<Value>::deserialize(deserializer)?;
        Ok(members.0.into_iter().map(|(name, value)| (name.into(), Setting::Data(value))).collect())
    }
}
