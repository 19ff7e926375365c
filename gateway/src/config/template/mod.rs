//! A server with places for values, which each of its tenants fills in.

mod declaration;
mod places;
mod shape;

use std::sync::Arc;

use declaration::{ID, ValueConfig};
use indexmap::IndexMap;
pub use places::has_placeholder;
use places::{Place, Sharing};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use shape::Shape;
use toolgate_core::json;
use toolgate_core::settings::{At, ConfigError, WordOr, did_you_mean};

use super::file::parse_value;
use super::restrictions::Restrictions;
use super::server::ServerConfig;
use super::values::{Author, Setting, Values};

const EXAMPLE: &str = "example";
/// Stands in for the secrets of a template's example, which is never called.
const EXAMPLE_SECRET: &str = "the-secret-of-no-tenant";

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TemplateConfig {
    /// What each tenant gives, by name.
    #[serde(default)]
    values: IndexMap<String, ValueConfig>,
    /// The keys of any server. `{value: NAME}` stands for a whole value, and `{value: id}` for the tenant's id.
    server: Map<String, Value>,
}

/// A faulty template still parses, because its restrictions apply. [`Template::example`] tells of the fault.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(from = "TemplateConfig")]
pub struct Template {
    values: IndexMap<String, ValueConfig>,
    server: Value,
    places: Vec<Place>,
    example: Result<Arc<ServerConfig>, ConfigError>,
    shares_tools: bool,
}

impl From<TemplateConfig> for Template {
    fn from(TemplateConfig { values, server }: TemplateConfig) -> Self {
        let server = Value::Object(server);
        let (places, fault) = places::find(&server, &values);
        let unchecked = Err(ConfigError::new("the template is not checked"));
        let mut template = Self { values, server, places, example: unchecked, shares_tools: false };
        template.example = fault.map_or_else(|| template.make_example().map(Arc::new), |fault| Err(fault.at("server")));
        template.shares_tools = template.example.as_ref().is_ok_and(|example| {
            let has_shared_sources = example.sources.iter().all(|source| source.has_tools_apart_from_upstream());
            let has_shared_places = template.places.iter().all(|place| place.sharing == Sharing::Shared);
            has_shared_sources && has_shared_places && example.registry.is_none()
        });
        template
    }
}

impl Template {
    /// The server of a tenant with made-up values.
    pub fn example(&self) -> Result<&Arc<ServerConfig>, ConfigError> {
        self.example.as_ref().map_err(Clone::clone)
    }

    /// Whether all tenants have the tools of the example, so that one need not be built until it is used.
    pub fn shares_tools(&self) -> bool {
        self.shares_tools
    }

    /// Whether values go into arguments. Only building a tenant shows whether they fit the tools' schemas.
    pub fn fixes_arguments(&self) -> bool {
        self.places.iter().any(|place| place.shape == Shape::Any)
    }

    pub fn is_secret(&self, name: &str) -> bool {
        self.values.get(name).is_some_and(|declared| declared.secret)
    }

    /// What a form must ask for.
    pub fn describe(&self) -> Value {
        let describe = |(name, declared): (&String, &ValueConfig)| {
            json!({
                "name": name,
                "type": declared.type_name(self.places_of(name).next().map(|place| place.shape)),
                "required": declared.default.is_none(),
                "default": declared.default,
                "hosts": declared.hosts,
                "description": declared.description,
            })
        };
        self.values.iter().map(describe).collect()
    }

    /// Checks what the tenant `id` has `given`, and adds its id and the defaults.
    pub fn resolve(&self, id: &str, given: &Values, author: Author) -> Result<Values, ConfigError> {
        if let Some((name, _)) = given.iter().find(|(name, _)| !self.values.contains_key(*name)) {
            let hint = did_you_mean(name, self.values.keys().map(String::as_str));
            return Err(ConfigError::new(format!("the template has no such value.{hint}")).at(name).at("values"));
        }
        self.resolve_each(id, |name, declared| self.resolve_one(name, declared, given.get(name), author))
    }

    /// The server of a tenant whose `values` are resolved.
    pub fn fill(&self, values: Values) -> Result<ServerConfig, ConfigError> {
        let config = parse_value(&self.filled(&values))?;
        Ok(ServerConfig { values, ..config })
    }

    /// The `auth.claims` of a tenant whose `values` are resolved.
    pub fn claims(&self, values: &Values) -> Value {
        let mut claims = self.server["auth"]["claims"].clone();
        for place in &self.places {
            if let Some(pointer) = place.pointer.strip_prefix("/auth/claims") {
                fill_in(&mut claims, pointer, values.get(&place.name));
            }
        }
        claims
    }

    /// What the template withholds from a tenant, even if it is faulty or `given` does not fit it.
    pub fn restrictions(&self, id: &str, given: &Values, author: Author) -> Restrictions {
        let values = self.resolve_each(id, |name, declared| match given.get(name) {
            // The tenant's last good sources do without it. A rule cannot be applied without its value.
            None if declared.default.is_none() && self.is_only_for_sources(name) => Ok(self.example_of(name, declared)),
            given => self.resolve_one(name, declared, given, author),
        });
        let Ok(values) = values else { return Restrictions::total() };
        match self.fill(values.clone()) {
            Ok(config) => Restrictions::of(&config),
            Err(_) => Restrictions { values: values.clone(), ..Restrictions::salvage(&self.filled(&values)) },
        }
    }

    /// Takes the parts that parse from a template that does not, and the others from the one `in_force`.
    pub(super) fn salvage(written: &Value, in_force: &Self) -> Option<Self> {
        let mut values = in_force.values.clone();
        for (name, declared) in json::members(&written["values"]) {
            values.extend(parse_value(declared).map(|declared| (name.clone(), declared)));
        }
        Some(TemplateConfig { values, server: written["server"].as_object()?.clone() }.into())
    }

    fn places_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Place> {
        self.places.iter().filter(move |place| place.name == name)
    }

    fn is_only_for_sources(&self, name: &str) -> bool {
        let is_in_source = |place: &Place| place.pointer.starts_with("/sources/") && place.sharing == Sharing::Shared;
        self.places_of(name).next().is_some() && self.places_of(name).all(is_in_source)
    }

    fn resolve_each(
        &self,
        id: &str,
        resolve: impl Fn(&str, &ValueConfig) -> Result<Setting, ConfigError>,
    ) -> Result<Values, ConfigError> {
        let mut values = Vec::with_capacity(self.values.len() + 1);
        values.push((ID.into(), Setting::Data(id.into())));
        for (name, declared) in &self.values {
            values.push((name.as_str().into(), resolve(name, declared).at(name).at("values")?));
        }
        Ok(values.into_iter().collect())
    }

    fn resolve_one(
        &self,
        name: &str,
        declared: &ValueConfig,
        given: Option<&Setting>,
        author: Author,
    ) -> Result<Setting, ConfigError> {
        let setting = declared.resolve(given, author)?;
        for place in self.places_of(name) {
            place.shape.check(&setting)?;
        }
        Ok(setting)
    }

    fn filled(&self, values: &Values) -> Value {
        let mut server = self.server.clone();
        for place in &self.places {
            fill_in(&mut server, &place.pointer, values.get(&place.name));
        }
        server
    }

    fn make_example(&self) -> Result<ServerConfig, ConfigError> {
        for (name, declared) in &self.values {
            declared.check(name).at(name).at("values")?;
            if declared.default.is_some() {
                self.resolve_one(name, declared, None, Author::Operator).at("default").at(name).at("values")?;
            }
        }
        let values = self.resolve_each(EXAMPLE, |name, declared| Ok(self.example_of(name, declared)))?;
        let mut server = self.server.clone();
        // No made-up value would fit the schema of every argument, so those keep their placeholders.
        for place in self.places.iter().filter(|place| place.shape != Shape::Any) {
            fill_in(&mut server, &place.pointer, values.get(&place.name));
        }
        let example = ServerConfig { values, ..parse_value(&server).at("server")? };
        self.check_keeps_tenants_apart(&example).at("server")?;
        Ok(example)
    }

    fn example_of(&self, name: &str, declared: &ValueConfig) -> Setting {
        if declared.secret {
            return Setting::SecretText(EXAMPLE_SECRET.into());
        }
        // Two values must not be alike, or two rate limits or two sources would be.
        let seed = self.values.get_index_of(name).unwrap_or_default();
        let shape = self.places_of(name).map(|place| place.shape).min().unwrap_or(Shape::Any);
        Setting::Data(declared.default.clone().unwrap_or_else(|| shape.example(seed)))
    }

    fn check_keeps_tenants_apart(&self, example: &ServerConfig) -> Result<(), ConfigError> {
        if example.template.is_some() {
            return Err(ConfigError::new("a template cannot be made from another").at("template"));
        }
        let Some(WordOr::Other(auth)) = &example.auth else { return Ok(()) };
        let has_values = |key: &str| self.places.iter().any(|place| place.pointer.starts_with(key));
        let shares_audience = auth.audiences.is_some() && !has_values("/auth/audiences");
        if auth.claims.is_none() && !has_values("/auth/issuers") && (shares_audience || !example.approve.is_empty()) {
            let message = "with `audiences` or `approve`, only claims keep one tenant's people from another's server; \
                           state `claims`, as in {tenant: {value: id}} (`claims: {}` admits anyone on purpose)";
            return Err(ConfigError::new(message).at("auth"));
        }
        Ok(())
    }
}

/// A secret keeps its placeholder, which parses as a `Secret`, so that its text is in no document and no error.
fn fill_in(document: &mut Value, pointer: &str, setting: Option<&Setting>) {
    if let (Some(place), Some(Setting::Data(value))) = (document.pointer_mut(pointer), setting) {
        place.clone_from(value);
    }
}
