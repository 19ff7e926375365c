//! Configurations of many servers.

use serde_json::{Value, json};
use toolgate_tests::{World, merged};

use crate::plan::Request;
use crate::report::count;
use crate::specs;
use crate::specs::{TAGS, tool_name};

/// A server of one source, whose callers need a token with a scope.
pub fn server(world: &World, source: Value) -> Value {
    world.server(json!({"sources": [source], "allow": [{"scopes": ["read"]}]}))
}

pub fn id(index: usize) -> String {
    format!("t{index}")
}

/// How tenants differ. Each kind holds the number of tools in a spec.
#[derive(Clone, Copy)]
pub enum Tenants {
    Alike(usize),
    /// One spec, and for each tenant its own prefix, selector and bound claim.
    Curated(usize),
    /// One spec, and for each tenant its own description of one tool.
    Overriding(usize),
    OwnSpecs(usize),
}

impl Tenants {
    pub fn describe(self, tenants: usize) -> String {
        let (kind, tools) = match self {
            Self::Alike(tools) if tenants == 1 => return format!("1 tenant of {} tools", count(tools)),
            Self::Alike(tools) => ("like tenants", tools),
            Self::Curated(tools) => ("curated tenants", tools),
            Self::Overriding(tools) => ("overriding tenants", tools),
            Self::OwnSpecs(tools) => ("different specs", tools),
        };
        format!("{} {kind} of {} tools", count(tenants), count(tools))
    }

    pub fn servers(self, world: &World, count: usize) -> Value {
        (0..count).map(|index| (id(index), server(world, self.source(world, index)))).collect()
    }

    fn source(self, world: &World, index: usize) -> Value {
        match self {
            Self::Alike(tools) => specs::source(world, tools, 0),
            Self::OwnSpecs(tools) => specs::source(world, tools, index),
            Self::Overriding(tools) => {
                let overrides = json!({"getItem": {"description": format!("Shows an item of tenant {index}.")}});
                merged(specs::source(world, tools, 0), json!({"overrides": overrides}))
            }
            Self::Curated(tools) => {
                let names = [tool_name(index % (tools - 3)), tool_name(index / (tools - 3))].map(|it| format!("*{it}"));
                let changes = json!({
                    "prefix": format!("p{index}_"),
                    "include": {"tags": [format!("tag{}", (tools - 3) % TAGS), format!("tag{}", index % TAGS)]},
                    "exclude": {"names": names},
                    "bind": {"tenant": {"claim": format!("org{index}")}},
                });
                merged(specs::source(world, tools, 0), changes)
            }
        }
    }

    /// The plain read, as this tenant's caller makes it.
    pub fn read(self, index: usize) -> Request {
        let request = match self {
            Self::Curated(_) => Request {
                claims: json!({"scope": "read", format!("org{index}"): "acme"}),
                ..Request::usual_call(&format!("p{index}_getItem"), json!({"tenant": null}))
            },
            _ => Request::usual_call("getItem", json!({})),
        };
        Request { server: id(index), ..request }
    }
}
