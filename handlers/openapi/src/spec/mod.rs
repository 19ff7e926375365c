//! Loading a spec. Swagger 2.0 and OpenAPI 3.0 to 3.2 are brought to one form, which is then lowered into tools.

mod bodies;
mod digests;
mod fields;
mod load;
mod media_types;
mod names;
mod operations;
mod options;
mod overlay;
mod parameters;
mod paths;
#[cfg(test)]
mod random_specs;
mod responses;
mod results;
mod router_syntax;
mod security;
mod servers;
mod skipped;
mod slashes;
mod state;
mod stubs;
mod styling;
mod swagger;
mod targets;
mod template;
mod unknown_keys;

pub use load::Spec;
pub use options::{OutputSchemas, SpecOptions};
