//! Finding out from a condition's syntax which parts of a variable it can reach. A body may be large, so only those
//! are converted.

use std::collections::BTreeMap;

use cel::common::ast::{ComprehensionExpr, EntryExpr, Expr, IdedExpr, LiteralValue, operators};

/// What a condition can learn of one value. By default, that is its type, and all of a string, a number or a boolean.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Reach {
    pub is_whole: bool,
    pub fields: BTreeMap<String, Reach>,
    /// Set if the value is looped over or counted, which gives an array's items or an object's keys.
    pub items: Option<Box<Reach>>,
}

impl Reach {
    /// It is `None` if `expression` does not use `variable`.
    pub fn of(expression: &IdedExpr, variable: &str) -> Option<Self> {
        // A leading dot is CEL's way to name the variable even where a loop has one of the same name.
        let absolute = format!(".{variable}");
        let aliases = [variable, &absolute].map(|name| Alias { name, path: Vec::new() }).into();
        let mut finder = Finder { reach: None, aliases };
        finder.visit(expression);
        finder.reach
    }
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Field(&'a str),
    Items,
}

/// A name that stands for the variable, or for a part of it.
struct Alias<'a> {
    name: &'a str,
    path: Vec<Step<'a>>,
}

/// Where a name is hidden by one that is no alias, it finds too much, which is never wrong.
struct Finder<'a> {
    reach: Option<Reach>,
    /// The innermost comes last.
    aliases: Vec<Alias<'a>>,
}

impl<'a> Finder<'a> {
    fn visit(&mut self, expression: &'a IdedExpr) {
        if let Some(path) = self.path_of(expression) {
            let is_has = matches!(&expression.expr, Expr::Select(select) if select.test);
            self.reach_at(&path).is_whole |= !is_has;
            return;
        }
        match &expression.expr {
            Expr::Ident(_) | Expr::Literal(_) => {}
            Expr::Select(select) => self.visit(&select.operand),
            Expr::Call(call) => {
                for operand in call.args.iter().chain(call.target.as_deref()) {
                    match self.path_of(operand) {
                        Some(path) if call.func_name == "size" => {
                            self.reach_at(&path).items.get_or_insert_default();
                        }
                        _ => self.visit(operand),
                    }
                }
            }
            Expr::List(list) => list.elements.iter().for_each(|element| self.visit(element)),
            Expr::Map(map) => {
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        self.visit(&entry.key);
                        self.visit(&entry.value);
                    }
                }
            }
            Expr::Comprehension(comprehension) => self.visit_loop(comprehension),
            Expr::Struct(_) | Expr::Unspecified => self.reach_at(&[]).is_whole = true,
        }
    }

    fn visit_loop(&mut self, comprehension: &'a ComprehensionExpr) {
        self.visit(&comprehension.accu_init);
        self.visit(&comprehension.result);
        let outer_aliases = self.aliases.len();
        match self.path_of(&comprehension.iter_range) {
            // A loop's variable may be named `.args`, and then hides nothing.
            Some(mut path) if comprehension.iter_var2.is_none() && !comprehension.iter_var.starts_with('.') => {
                path.push(Step::Items);
                self.reach_at(&path);
                self.aliases.push(Alias { name: &comprehension.iter_var, path });
            }
            _ => self.visit(&comprehension.iter_range),
        }
        self.visit(&comprehension.loop_cond);
        self.visit(&comprehension.loop_step);
        self.aliases.truncate(outer_aliases);
    }

    /// Where a chain of selections such as `args.body['lines']` leads.
    fn path_of(&self, expression: &'a IdedExpr) -> Option<Vec<Step<'a>>> {
        let (parent, field) = match &expression.expr {
            Expr::Ident(name) => return Some(self.aliases.iter().rfind(|alias| alias.name == name)?.path.clone()),
            Expr::Select(select) => (&*select.operand, select.field.as_str()),
            Expr::Call(call) if call.func_name == operators::INDEX => match &call.args[..] {
                [parent, IdedExpr { expr: Expr::Literal(LiteralValue::String(key)), .. }] => (parent, key.inner()),
                _ => return None,
            },
            _ => return None,
        };
        let mut path = self.path_of(parent)?;
        path.push(Step::Field(field));
        Some(path)
    }

    fn reach_at(&mut self, path: &[Step<'_>]) -> &mut Reach {
        let mut reach = self.reach.get_or_insert_default();
        for step in path {
            reach = match step {
                Step::Field(name) => reach.fields.entry((*name).to_owned()).or_default(),
                Step::Items => reach.items.get_or_insert_default(),
            };
        }
        reach
    }
}
