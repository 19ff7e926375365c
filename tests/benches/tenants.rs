//! Configurations of many servers.

use serde_json::{Value, json};
use toolgate_tests::{World, merged};

use crate::plan::Request;
use crate::report::count;
use crate::specs;
use crate::specs::{FIXED_OPERATIONS, TAGS, tool_name};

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
    /// One spec, and the same settings for each tenant.
    Identical(usize),
    /// One spec, and for each tenant its own prefix, selector and bound claim.
    Curated(usize),
    /// One spec, and for each tenant its own description of one tool.
    Overriding(usize),
    /// A different spec for each tenant.
    OwnSpecs(usize),
    /// One template, and for each tenant its own value of a header.
    Templated(usize),
}

impl Tenants {
    pub fn describe(self, tenants: usize) -> String {
        match self {
            Self::Identical(tools) if tenants == 1 => format!("1 tenant of {} tools", count(tools)),
            Self::Identical(tools) => format!("{} identical tenants of {} tools", count(tenants), count(tools)),
            Self::Curated(tools) => format!("{} curated tenants of {} tools", count(tenants), count(tools)),
            Self::Overriding(tools) => format!("{} overriding tenants of {} tools", count(tenants), count(tools)),
            Self::Templated(tools) => format!("{} template tenants of {} tools", count(tenants), count(tools)),
            Self::OwnSpecs(tools) => format!("{} different specs of {} tools", count(tenants), count(tools)),
        }
    }

    pub fn servers(self, world: &World, count: usize) -> Value {
        let tenant = |index| match self {
            Self::Templated(_) => json!({"template": "t", "values": {"customer": format!("c{index}")}}),
            _ => server(world, self.source(world, index)),
        };
        (0..count).map(|index| (id(index), tenant(index))).collect()
    }

    /// What the main file needs beside the servers.
    pub fn settings(self, world: &World) -> Value {
        let Self::Templated(_) = self else { return json!({}) };
        json!({"templates": {"t": {"values": {"customer": {}}, "server": server(world, self.source(world, 0))}}})
    }

    fn source(self, world: &World, index: usize) -> Value {
        match self {
            Self::Identical(tools) => specs::source(world, tools, 0),
            Self::Templated(tools) => {
                merged(specs::source(world, tools, 0), json!({"headers": {"X-Customer": {"value": "customer"}}}))
            }
            Self::OwnSpecs(tools) => specs::source(world, tools, index),
            Self::Overriding(tools) => {
                let overrides = json!({"getItem": {"description": format!("Shows an item of tenant {index}.")}});
                merged(specs::source(world, tools, 0), json!({"overrides": overrides}))
            }
            Self::Curated(tools) => {
                let generated = tools - FIXED_OPERATIONS;
                // `getItem` follows the generated operations, and every tenant must keep it.
                let tag_of_get_item = generated % TAGS;
                // No two tenants exclude the same pair of tools.
                let names =
                    [index % generated, index / generated].map(|operation| format!("*{}", tool_name(operation)));
                let changes = json!({
                    "prefix": format!("p{index}_"),
                    "include": {"tags": [format!("tag{tag_of_get_item}"), format!("tag{}", index % TAGS)]},
                    "exclude": {"names": names},
                    "bind": {"tenant": {"claim": format!("org{index}")}},
                    "unbound": {"names": ["*"]},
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
                ..Request::default_call(&format!("p{index}_getItem"), json!({"tenant": null}))
            },
            _ => Request::default_call("getItem", json!({})),
        };
        Request { server: id(index), ..request }
    }
}
