//! Reading the tenants of a main file in JSON without the YAML parser, which takes many times as long.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::file::YamlFile;
use super::gateway::Config;
use super::server::ServerConfig;
use super::unique_members::UniqueMembers;
use super::values::Values;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tenant {
    template: String,
    #[serde(default)]
    values: Values,
}

/// All but the tenants still goes through the YAML parser, so that it means what it would in YAML.
///
/// `None` if the text is not JSON or has any fault. The YAML parser then reads all of it, and finds the line.
pub fn parse_with_tenants(text: &str) -> Option<Config> {
    let UniqueMembers::<&RawValue>(mut keys) = serde_json::from_str(text).ok()?;
    let UniqueMembers::<&RawValue>(written) = serde_json::from_str(keys.get("servers")?.get()).ok()?;
    let mut others = IndexMap::new();
    let mut servers = IndexMap::with_capacity(written.len());
    let pending = Arc::<ServerConfig>::default();
    for (id, server) in written {
        if let Some(tenant) = tenant(server.get()) {
            servers.insert(id, Arc::new(tenant));
        } else {
            servers.insert(id.clone(), pending.clone());
            others.insert(id, server);
        }
    }
    let others = serde_json::value::to_raw_value(&others).ok()?;
    keys.insert("servers".into(), &others);
    let mut config: Config = YamlFile::from_text(Path::new(""), serde_json::to_string(&keys).ok()?).parse().ok()?;
    // A key that is there already keeps its position.
    servers.extend(config.servers);
    config.servers = servers;
    Some(config)
}

fn tenant(text: &str) -> Option<ServerConfig> {
    // Serde would also fill the struct from a list.
    if !text.starts_with('{') {
        return None;
    }
    let Tenant { template, values } = serde_json::from_str(text).ok()?;
    Some(ServerConfig::of_tenant(template, values))
}
