//! Finding out from a condition's syntax which parts of its variables it uses.

use std::collections::BTreeSet;

use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, IdedExpr, LiteralValue, operators};

/// The names that lead from a variable to a field. An array on the way stands for its items.
pub(super) type VariablePath = Vec<String>;

/// A variable that stands for the arguments, or for a field inside them.
#[derive(Clone)]
struct Alias<'a> {
    name: &'a str,
    path: VariablePath,
}

/// The fields below `args` that `expression` reads by name, also inside loops.
pub(super) fn argument_fields(expression: &IdedExpr) -> BTreeSet<VariablePath> {
    // `.args` is CEL's way to name the variable even where a loop has one of the same name.
    let aliases = ["args", ".args"].map(|name| Alias { name, path: Vec::new() });
    let mut collector = FieldCollector::default();
    collector.visit(expression, &aliases);
    collector.fields
}

/// Each `visit` method notes the fields that an expression reads, and returns the one that it stands for, if any.
/// The innermost of the `aliases` comes last.
#[derive(Default)]
struct FieldCollector {
    fields: BTreeSet<VariablePath>,
}

impl FieldCollector {
    fn visit(&mut self, expression: &IdedExpr, aliases: &[Alias<'_>]) -> Option<VariablePath> {
        match &expression.expr {
            Expr::Ident(name) => aliases.iter().rfind(|alias| alias.name == name).map(|alias| alias.path.clone()),
            Expr::Select(select) => {
                let parent = self.visit(&select.operand, aliases)?;
                Some(self.note_field(parent, &select.field))
            }
            Expr::Call(call) => self.visit_call(call, aliases),
            Expr::Comprehension(comprehension) => self.visit_loop(comprehension, aliases),
            Expr::List(list) => {
                let mut last_field = None;
                for element in &list.elements {
                    if let Some(field) = self.visit(element, aliases) {
                        last_field = Some(field);
                    }
                }
                last_field
            }
            Expr::Map(map) => {
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        self.visit(&entry.key, aliases);
                        self.visit(&entry.value, aliases);
                    }
                }
                None
            }
            _ => None,
        }
    }

    /// Besides `a.b`, the operators in `a['b']`, `a[?'b']`, `a.?b` and `'b' in a` name a field.
    fn visit_call(&mut self, call: &CallExpr, aliases: &[Alias<'_>]) -> Option<VariablePath> {
        let mut operand_fields = Vec::new();
        for operand in call.args.iter().chain(call.target.as_deref()) {
            operand_fields.push(self.visit(operand, aliases));
        }
        let parent_position;
        let key_position;
        match call.func_name.as_str() {
            operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT => {
                parent_position = 0;
                key_position = 1;
            }
            operators::IN => {
                key_position = 0;
                parent_position = 1;
            }
            _ => return None,
        }
        let parent = operand_fields.get_mut(parent_position)?.take()?;
        match &call.args.get(key_position)?.expr {
            Expr::Literal(LiteralValue::String(key)) => Some(self.note_field(parent, key.inner())),
            _ => Some(parent),
        }
    }

    /// A loop's variable stands for the same field as its range, since an array stands for its items.
    fn visit_loop(&mut self, comprehension: &ComprehensionExpr, aliases: &[Alias<'_>]) -> Option<VariablePath> {
        let range = self.visit(&comprehension.iter_range, aliases);
        let mut inner_aliases = aliases.to_vec();
        if let Some(path) = &range {
            inner_aliases.push(Alias { name: &comprehension.iter_var, path: path.clone() });
        }
        self.visit(&comprehension.loop_step, &inner_aliases);
        range
    }

    fn note_field(&mut self, mut path: VariablePath, key: &str) -> VariablePath {
        path.push(key.to_owned());
        self.fields.insert(path.clone());
        path
    }
}

/// Each chain of selections from `variable`, such as `args.body.lines`.
///
/// Whatever `expression` does with a chain stays within its value, so it can reach nothing else of the variable.
pub(super) fn reachable_paths(expression: &IdedExpr, variable: &str) -> Vec<VariablePath> {
    if let Some(path) = selection_chain(expression, variable) {
        return vec![path];
    }
    let parts: Vec<&IdedExpr> = match &expression.expr {
        Expr::Ident(_) | Expr::Literal(_) => Vec::new(),
        Expr::Select(select) => vec![&select.operand],
        Expr::Call(call) => call.args.iter().chain(call.target.as_deref()).collect(),
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Comprehension(comprehension) => vec![
            &comprehension.iter_range,
            &comprehension.accu_init,
            &comprehension.loop_cond,
            &comprehension.loop_step,
            &comprehension.result,
        ],
        // These are rare, and it is never wrong to say that all of the variable can be reached.
        Expr::Map(_) | Expr::Struct(_) | Expr::Unspecified => return vec![VariablePath::new()],
    };
    parts.into_iter().flat_map(|part| reachable_paths(part, variable)).collect()
}

fn selection_chain(expression: &IdedExpr, variable: &str) -> Option<VariablePath> {
    match &expression.expr {
        Expr::Ident(name) if name.trim_start_matches('.') == variable => Some(VariablePath::new()),
        Expr::Select(select) => {
            let mut path = selection_chain(&select.operand, variable)?;
            path.push(select.field.clone());
            Some(path)
        }
        _ => None,
    }
}
