//! What a main file withholds, which applies even if the rest of it is refused.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use toolgate_core::json;

use super::gateway::Config;
use super::restrictions::{Restrictions, parse};
use super::server::ServerConfig;
use super::template::Template;
use super::values::Author;

pub struct MainRestrictions {
    /// Tenants are left out.
    pub servers: IndexMap<String, Restrictions>,
    /// Of this, only `deny`, `issuers`, `kubernetes`, `servers_dir`, `templates`, the tenants and the ids of servers count.
    pub globals: Arc<Config>,
}

impl MainRestrictions {
    pub fn of(config: &Arc<Config>) -> Self {
        let servers = config.servers.iter().filter(|(_, server)| server.template.is_none());
        let servers = servers.map(|(id, server)| (id.clone(), Restrictions::of(server)));
        Self { servers: servers.collect(), globals: config.clone() }
    }

    /// Takes the parts that parse from a file that does not, and the others from the configuration `in_force`.
    ///
    /// A server or an issuer that is absent is not removed: it may only be indented wrongly, or under a misspelt key.
    pub fn salvage(file: &Value, in_force: &Config) -> Self {
        let mut globals = in_force.clone();
        globals.deny = json::items(&file["deny"]).iter().filter_map(parse).collect();
        let issuers = json::members(&file["issuers"]);
        globals.issuers.extend(issuers.filter_map(|(name, issuer)| Some((name.clone(), parse(issuer)?))));
        if let Some(kubernetes) = parse(&file["kubernetes"]) {
            globals.kubernetes = Some(kubernetes);
        }
        for (name, template) in &mut globals.templates {
            if let Some(salvaged) = Template::salvage(&file["templates"][name], template) {
                *template = salvaged.into();
            }
        }
        let mut servers = IndexMap::new();
        for (id, server) in &mut globals.servers {
            let written = &file["servers"][id];
            if let Ok(tenant @ ServerConfig { template: Some(_), .. }) =
                <ServerConfig as Deserialize>::deserialize(written)
            {
                *server = tenant.into();
            } else {
                servers.insert(id.clone(), Restrictions::salvage(written));
            }
        }
        Self { servers, globals: globals.into() }
    }
}

impl Config {
    /// What this file withholds from the tenant `id`, whose `{template, values}` are `given`.
    pub fn restrictions_of_tenant(&self, id: &str, given: &ServerConfig, author: Author) -> Restrictions {
        let template = given.template.as_ref().and_then(|name| self.templates.get(name));
        template.map_or_else(Restrictions::total, |template| template.restrictions(id, &given.values, author))
    }
}
