//! Reading a service's schema.

use apollo_compiler::Schema;
use apollo_compiler::validation::Valid;
use toolgate_core::settings::ConfigError;

use crate::introspection;
use crate::text::{Text, refuse};

/// The faults with which operations cannot be checked. Running services have others, such as undeclared directives.
const FATAL_FAULTS: [&str; 4] = ["UndefinedDefinition", "InputType", "OutputType", "RootOperationObjectType"];

/// Each text is SDL, or the result of an introspection as JSON.
pub(crate) fn read(texts: Vec<Text>, max_tokens: usize) -> Result<Valid<Schema>, ConfigError> {
    let mut builder = Schema::builder().adopt_orphan_extensions().ignore_builtin_redefinitions();
    let mut tokens_left = max_tokens;
    for mut text in texts {
        if text.content.trim_start().starts_with('{') {
            text = introspection::to_sdl(&text)?;
        }
        builder = builder.add_ast(&text.parse(&mut tokens_left)?);
    }
    let schema = match builder.build() {
        Ok(schema) => schema,
        Err(failed) => refuse(failed.errors.iter()).map(|()| failed.partial)?,
    };
    schema.validate().or_else(|failed| {
        let is_fatal = |name| FATAL_FAULTS.contains(&name);
        refuse(failed.errors.iter().filter(|fault| fault.error.unstable_error_name().is_some_and(is_fatal)))?;
        Ok(Valid::assume_valid(failed.partial))
    })
}
