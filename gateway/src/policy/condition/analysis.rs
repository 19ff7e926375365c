//! Finding out from a condition's syntax which fields of the arguments it reads by name.

use std::collections::BTreeSet;

use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, IdedExpr, LiteralValue, operators};

/// What the library calls the accumulator of `all`, `exists`, `map` and `filter`.
const LOOP_ACCUMULATOR: &str = "@result";

/// The names that lead from a variable to a field. An array on the way stands for its items.
pub(super) type VariablePath = Vec<String>;

/// Loops that each double the fields would otherwise take exponential time.
const MAX_FIELDS_IN_ONE_VALUE: usize = 256;

#[derive(Debug, thiserror::Error)]
#[error("it joins more than {MAX_FIELDS_IN_ONE_VALUE} fields of the arguments into one value")]
pub(super) struct TooManyFields;

/// The arguments, or a field inside them.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Field {
    path: VariablePath,
    /// How many maps the condition has put around it.
    enclosing_maps: usize,
}

/// What an expression may stand for.
type Fields = BTreeSet<Field>;

/// A variable, and what it may stand for.
#[derive(Clone)]
struct Alias<'a> {
    name: &'a str,
    fields: Fields,
}

/// The fields below `args` that `expression` reads by name, also inside loops.
pub(super) fn argument_fields(expression: &IdedExpr) -> Result<BTreeSet<VariablePath>, TooManyFields> {
    // `.args` is CEL's way to name the variable even where a loop has one of the same name.
    let aliases = ["args", ".args"].map(|name| Alias { name, fields: [Field::default()].into() });
    let mut collector = FieldCollector::default();
    collector.visit(expression, &aliases)?;
    Ok(collector.read)
}

/// Each `visit` method notes the fields that an expression reads, and returns those that it may stand for. The
/// innermost of the `aliases` comes last.
#[derive(Default)]
struct FieldCollector {
    read: BTreeSet<VariablePath>,
}

impl FieldCollector {
    fn visit(&mut self, expression: &IdedExpr, aliases: &[Alias<'_>]) -> Result<Fields, TooManyFields> {
        let mut fields = Fields::new();
        match &expression.expr {
            Expr::Ident(name) => {
                if let Some(alias) = aliases.iter().rfind(|alias| alias.name == name) {
                    fields = alias.fields.clone();
                }
            }
            Expr::Select(select) => {
                let parents = self.visit(&select.operand, aliases)?;
                fields = self.select(parents, Some(&select.field));
            }
            Expr::Call(call) => fields = self.visit_call(call, aliases)?,
            Expr::Comprehension(comprehension) => fields = self.visit_loop(comprehension, aliases)?,
            Expr::List(list) => {
                for element in &list.elements {
                    fields.extend(self.visit(element, aliases)?);
                }
            }
            Expr::Map(map) => {
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        self.visit(&entry.key, aliases)?;
                        for field in self.visit(&entry.value, aliases)? {
                            fields.insert(Field { enclosing_maps: field.enclosing_maps + 1, ..field });
                        }
                    }
                }
            }
            _ => {}
        }
        if fields.len() > MAX_FIELDS_IN_ONE_VALUE { Err(TooManyFields) } else { Ok(fields) }
    }

    /// Besides `a.b`, the operators in `a['b']`, `a[?'b']`, `a.?b` and `'b' in a` name a field.
    fn visit_call(&mut self, call: &CallExpr, aliases: &[Alias<'_>]) -> Result<Fields, TooManyFields> {
        let mut operands = Vec::new();
        for operand in call.args.iter().chain(call.target.as_deref()) {
            operands.push(self.visit(operand, aliases)?);
        }
        let (parent_position, key_position) = match call.func_name.as_str() {
            operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT => (0, 1),
            operators::IN => (1, 0),
            // These give back an operand, or its items.
            operators::CONDITIONAL => return Ok(operands.into_iter().skip(1).flatten().collect()),
            operators::ADD | "dyn" | "or" | "orValue" | "value" => return Ok(operands.into_iter().flatten().collect()),
            _ => return Ok(Fields::new()),
        };
        let key = match call.args.get(key_position).map(|key| &key.expr) {
            Some(Expr::Literal(LiteralValue::String(key))) => Some(key.inner()),
            _ => None,
        };
        Ok(self.select(operands.into_iter().nth(parent_position).unwrap_or_default(), key))
    }

    /// A loop's variable stands for the same fields as its range, since an array stands for its items. The loop itself
    /// stands for what its step collects.
    fn visit_loop(
        &mut self,
        comprehension: &ComprehensionExpr,
        aliases: &[Alias<'_>],
    ) -> Result<Fields, TooManyFields> {
        // `optMap` binds its variable as the accumulator of a loop without rounds.
        let (name, bound, body) = if comprehension.accu_var == LOOP_ACCUMULATOR {
            (comprehension.iter_var.as_str(), &comprehension.iter_range, &comprehension.loop_step)
        } else {
            (comprehension.accu_var.as_str(), &comprehension.accu_init, &comprehension.result)
        };
        let fields = self.visit(bound, aliases)?;
        let mut inner_aliases = aliases.to_vec();
        if !fields.is_empty() && !name.starts_with('.') {
            inner_aliases.push(Alias { name, fields });
        }
        self.visit(body, &inner_aliases)
    }

    /// What is under `key` in each of `parents`. Without a key, it is an item.
    fn select(&mut self, parents: Fields, key: Option<&str>) -> Fields {
        let mut fields = Fields::new();
        for mut field in parents {
            if field.enclosing_maps > 0 {
                field.enclosing_maps -= 1;
            } else if let Some(key) = key {
                field.path.push(key.to_owned());
                self.read.insert(field.path.clone());
            }
            fields.insert(field);
        }
        fields
    }
}
