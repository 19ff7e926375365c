//! What a model is told of an operation and its variables: their comments, or else what the schema says.

use apollo_compiler::ast::{InputValueDefinition, Value};
use apollo_compiler::executable::Operation;
use apollo_compiler::parser::SourceMap;
use apollo_compiler::{ExecutableDocument, Name, Schema};
use foldhash::HashMap;
use indexmap::IndexSet;
use toolgate_core::json::excerpt;

const MAX_BYTES: usize = 8 << 10;
const BLANKS: [char; 2] = [' ', '\t'];

pub(crate) fn of_operation(name: &Name, operation: &Operation, document: &ExecutableDocument) -> String {
    let keyword = operation.operation_type.name();
    let mut text = around(name, keyword, &document.sources).map(|(above, _)| comment_ending(above)).unwrap_or_default();
    if text.is_empty() {
        let stated = operation.root_fields(document).filter_map(|field| field.definition.description.as_deref());
        for paragraph in stated.map(|text| excerpt(text, MAX_BYTES)).collect::<IndexSet<_>>() {
            text.extend([paragraph.trim(), "\n\n"]);
        }
    }
    match text.trim() {
        "" => format!("The GraphQL {keyword} {name}"),
        text => excerpt(text, MAX_BYTES).into_owned(),
    }
}

/// The comment above a variable that starts its line, or else the one that ends that line.
pub(crate) fn comment_of_variable<'a>(name: &Name, sources: &'a SourceMap) -> Option<String> {
    let (above, after): (&'a str, &'a str) = around(name, "$", sources)?;
    let mut text = comment_ending(above);
    if text.is_empty() {
        let (code, comment) = after.lines().next()?.split_once('#')?;
        // The sign may be in a string, and the comment about another variable or the selection.
        if !code.contains(['"', '$', ')']) {
            text = comment.trim().to_owned();
        }
    }
    (!text.is_empty()).then_some(text)
}

/// The lines above `name` and the text after it, if only `lead` stands before it on its line.
fn around<'a>(name: &Name, lead: &str, sources: &'a SourceMap) -> Option<(&'a str, &'a str)> {
    let span = name.location()?;
    let (before, after) = sources.get(&span.file_id())?.source_text().split_at_checked(span.offset())?;
    let above = before.trim_end_matches(BLANKS).strip_suffix(lead)?.trim_end_matches(BLANKS);
    Some((above.strip_suffix('\n')?, after))
}

/// The lines of comment with which `text` ends.
fn comment_ending(text: &str) -> String {
    let comments = text.rsplit('\n').map_while(|line| line.trim().strip_prefix('#'));
    let mut lines = Vec::from_iter(comments.map(|line| line.strip_prefix(' ').unwrap_or(line)));
    lines.reverse();
    lines.join("\n").trim().to_owned()
}

/// For each variable, the description of the first argument or input field that it is given to.
pub(crate) fn of_uses<'a>(
    operation: &'a Operation,
    document: &'a ExecutableDocument,
    schema: &'a Schema,
) -> HashMap<&'a str, &'a str> {
    let mut found = HashMap::default();
    for field in operation.all_fields(document) {
        for argument in &field.arguments {
            if let Some(definition) = field.definition.argument_by_name(&argument.name) {
                note_use(&argument.value, definition, schema, &mut found);
            }
        }
    }
    found
}

fn note_use<'a>(
    value: &'a Value,
    definition: &'a InputValueDefinition,
    schema: &'a Schema,
    found: &mut HashMap<&'a str, &'a str>,
) {
    match value {
        Value::Variable(name) => {
            if let Some(description) = definition.description.as_deref() {
                found.entry(name.as_str()).or_insert(description);
            }
        }
        Value::List(items) => items.iter().for_each(|item| note_use(item, definition, schema, found)),
        Value::Object(members) => {
            let Some(input) = schema.get_input_object(definition.ty.inner_named_type()) else { return };
            for (name, member) in members {
                if let Some(field) = input.fields.get(name) {
                    note_use(member, field, schema, found);
                }
            }
        }
        _ => {}
    }
}
