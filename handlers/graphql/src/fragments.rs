//! The text of an operation as it is sent: with the fragments that it uses, and no others.

use apollo_compiler::ast::{Definition, Document, OperationDefinition, Selection};
use foldhash::HashMap;
use indexmap::IndexSet;

pub(crate) struct Fragments<'a>(HashMap<&'a str, Fragment<'a>>);

struct Fragment<'a> {
    text: String,
    spreads: Vec<&'a str>,
}

impl<'a> Fragments<'a> {
    pub fn of(document: &'a Document) -> Self {
        let mut fragments = HashMap::default();
        for definition in &document.definitions {
            if let Definition::FragmentDefinition(fragment) = definition {
                let text = fragment.serialize().no_indent().to_string();
                fragments
                    .insert(fragment.name.as_str(), Fragment { text, spreads: spreads_in(&fragment.selection_set) });
            }
        }
        Self(fragments)
    }

    /// It has no comments, and does not depend on the layout or the order of the files. Unknown fragments are left for
    /// validation to report.
    pub fn complete(&self, operation: &OperationDefinition) -> String {
        let mut text = operation.serialize().no_indent().to_string();
        let mut used: IndexSet<&str> = spreads_in(&operation.selection_set).into_iter().collect();
        let mut next = 0;
        while let Some(name) = used.get_index(next) {
            if let Some(fragment) = self.0.get(name) {
                text.extend([" ", &fragment.text]);
                used.extend(&fragment.spreads);
            }
            next += 1;
        }
        text
    }
}

fn spreads_in(selections: &[Selection]) -> Vec<&str> {
    let mut names = Vec::new();
    let mut pending = Vec::from_iter(selections.iter().rev());
    while let Some(selection) = pending.pop() {
        match selection {
            Selection::Field(field) => pending.extend(field.selection_set.iter().rev()),
            Selection::InlineFragment(fragment) => pending.extend(fragment.selection_set.iter().rev()),
            Selection::FragmentSpread(spread) => names.push(spread.fragment_name.as_str()),
        }
    }
    names
}
