//! Parsing GraphQL text within bounds, and saying where in it an error is.

use apollo_compiler::ast::Document;
use apollo_compiler::diagnostic::{Diagnostic, ToCliReport};
use apollo_compiler::parser::{Parser, SourceMap, SourceSpan};
use apollo_compiler::validation::DiagnosticData;
use toolgate_core::json::{excerpt, yaml};
use toolgate_core::settings::ConfigError;

/// Selections, lists and objects may be nested this deeply.
const MAX_DEPTH: usize = 64;
const MAX_REPORTED_ERRORS: usize = 5;
const MAX_MESSAGE_BYTES: usize = 400;

/// The content of one file, or of what stands for one.
pub struct Text {
    /// What messages call it.
    pub(crate) name: String,
    pub(crate) content: String,
}

impl Text {
    /// The encoding and the line endings with which a file was saved make no difference.
    pub fn decode(name: String, bytes: &[u8]) -> Result<Self, ConfigError> {
        let content = yaml::decode(bytes).map_err(|error| ConfigError::new(format!("{name}: {error}")))?;
        Ok(Self { name, content: content.replace("\r\n", "\n").replace('\r', "\n") })
    }

    /// Its tokens are taken from `tokens_left`, since they decide how much memory the tree takes.
    pub(crate) fn parse(self, tokens_left: &mut usize) -> Result<Document, ConfigError> {
        let mut parser = parser(*tokens_left);
        let parsed = parser.parse_ast(self.content, self.name);
        *tokens_left = tokens_left.saturating_sub(parser.tokens_reached());
        // What follows a syntax error is mostly its consequence.
        parsed
            .map_err(|failed| describe(failed.errors.iter().take(1)).unwrap_or_else(|| ConfigError::new("no GraphQL")))
    }
}

pub(crate) fn parser(max_tokens: usize) -> Parser {
    Parser::new().recursion_limit(MAX_DEPTH).token_limit(max_tokens)
}

/// Fails with the first few of `errors`, if there are any.
pub(crate) fn refuse<'a>(errors: impl Iterator<Item = Diagnostic<'a, DiagnosticData>>) -> Result<(), ConfigError> {
    describe(errors).map_or(Ok(()), Err)
}

fn describe<'a>(mut errors: impl Iterator<Item = Diagnostic<'a, DiagnosticData>>) -> Option<ConfigError> {
    let mut messages = Vec::new();
    for Diagnostic { sources, error } in errors.by_ref().take(MAX_REPORTED_ERRORS) {
        messages.push(placed(&excerpt(&error.to_string(), MAX_MESSAGE_BYTES), error.location(), sources));
    }
    match errors.count() {
        0 => {}
        more => messages.push(format!("and {more} more")),
    }
    (!messages.is_empty()).then(|| ConfigError::new(messages.join("; ")))
}

/// Puts `file:line:column` before `message`.
pub(crate) fn placed(message: &str, span: Option<SourceSpan>, sources: &SourceMap) -> String {
    let place = span.and_then(|span| Some((sources.get(&span.file_id())?, span.line_column(sources)?)));
    match place {
        Some((file, start)) => format!("{}:{}:{}: {message}", file.path().display(), start.line, start.column),
        None => message.to_owned(),
    }
}
