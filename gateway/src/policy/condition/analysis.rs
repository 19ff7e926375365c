//! Finding out from a condition's syntax which fields of the arguments it reads by name.

use std::collections::BTreeSet;

use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, IdedExpr, LiteralValue, operators};

/// What the library calls the accumulator of `all`, `exists`, `map` and `filter`.
const LOOP_ACCUMULATOR: &str = "@result";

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
            // These give back an operand, or its items. Of several fields, only the last is followed.
            operators::CONDITIONAL => return operand_fields.into_iter().skip(1).flatten().next_back(),
            operators::ADD | "dyn" | "or" | "orValue" | "value" => {
                return operand_fields.into_iter().flatten().next_back();
            }
            _ => return None,
        }
        let parent = operand_fields.get_mut(parent_position)?.take()?;
        match &call.args.get(key_position)?.expr {
            Expr::Literal(LiteralValue::String(key)) => Some(self.note_field(parent, key.inner())),
            _ => Some(parent),
        }
    }

    /// A loop's variable stands for the same field as its range, since an array stands for its items. The loop itself
    /// stands for what its step collects.
    fn visit_loop(&mut self, comprehension: &ComprehensionExpr, aliases: &[Alias<'_>]) -> Option<VariablePath> {
        // `optMap` binds its variable as the accumulator of a loop without rounds.
        let (name, bound, body) = if comprehension.accu_var == LOOP_ACCUMULATOR {
            (comprehension.iter_var.as_str(), &comprehension.iter_range, &comprehension.loop_step)
        } else {
            (comprehension.accu_var.as_str(), &comprehension.accu_init, &comprehension.result)
        };
        let mut inner_aliases = aliases.to_vec();
        if let Some(path) = self.visit(bound, aliases)
            && !name.starts_with('.')
        {
            inner_aliases.push(Alias { name, path });
        }
        self.visit(body, &inner_aliases)
    }

    fn note_field(&mut self, mut path: VariablePath, key: &str) -> VariablePath {
        path.push(key.to_owned());
        self.fields.insert(path.clone());
        path
    }
}
