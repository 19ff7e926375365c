//! JSON Schema 2020-12 in two forms: the whole, which calls are validated against, and what clients are shown.

mod advertise;
mod convert;
mod definitions;
mod dialect;
mod equality;
mod facets;
mod fields;
mod instance;
mod keywords;
mod notes;
mod outline;
pub mod pattern;
mod repair;
mod retention;
mod scale;
mod tool_schema;
mod undeclared;
mod validator;
mod violations;
mod withhold;
mod wrap;

pub use convert::{Conversions, Leniency, read_as_meant};
pub use definitions::{Definitions, REFERENCE_PREFIX, definition_name};
pub use fields::Presence;
pub(crate) use keywords::DEFINITION_KEYWORDS;
pub use keywords::{also_fit, change_each, in_place, subschemas, subschemas_mut};
pub(crate) use notes::admit_notes;
pub use outline::{FieldKind, OutlineQuery, SchemaPart};
pub use repair::{repair, restate_nullable};
pub use retention::Retention;
pub use scale::{SchemaScale, SchemaTooLarge};
pub use tool_schema::Schema;
pub use validator::{SchemaCompileError, Validator, describe_invalid_arguments};
pub use withhold::{SchemaTooComplex, Step, WithheldArgument, withhold};
pub(crate) use wrap::wrap_as_result;
