//! A rule's `when`: CEL over the arguments, the claims and the tool.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use cel::common::ast::{EntryExpr, Expr, IdedExpr, LiteralValue, operators};
use cel::{Context, Env, Program, RuntimeOptions};
use serde_json::{Value, json};
use toolgate_core::interner::Interner;
use toolgate_core::json::excerpt;
use toolgate_core::reserved::Reserved;
use toolgate_core::{Arguments, Caller, json};

use super::ResolvedTool;
use super::values::parts_to_cel;

const VARIABLES: [&str; 3] = ["args", "claims", "tool"];
/// CEL's way to name the variable even where a loop has one of the same name.
const ABSOLUTE_ARGS: &str = ".args";
const TYPE_NAMES: [&str; 11] =
    ["int", "uint", "double", "bool", "string", "bytes", "list", "map", "null_type", "type", "optional"];
/// Arguments decide how long a comprehension runs, so it has an end.
const MOST_ITERATIONS: u64 = 100_000;
const LONGEST_SOURCE: usize = 4096;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    environment.set_options(RuntimeOptions::default().with_max_iterations(MOST_ITERATIONS));
    Arc::new(environment)
});
/// Tenants tend to have the same conditions.
static COMPILED: LazyLock<Interner<String, Compiled>> = LazyLock::new(Interner::default);

/// The names that lead to a field. An array on the way stands for its items.
type FieldPath = Vec<String>;

pub(super) struct Condition(Arc<Compiled>);

struct Compiled {
    source: String,
    program: Program,
    /// The fields below `args` that it reads.
    fields: BTreeSet<FieldPath>,
    /// For each of [`VARIABLES`], the parts that it can reach. Only these are converted, since a body may be large.
    reach: [Vec<FieldPath>; 3],
}

/// What conditions may look at in one call.
pub(super) struct Facts<'a> {
    pub target: ResolvedTool<'a>,
    pub caller: Option<&'a Caller>,
    pub arguments: &'a Arguments,
}

impl Facts<'_> {
    fn of_tool(&self) -> Value {
        let ResolvedTool { tool, name, view, .. } = self.target;
        let mut facts = json!({"name": name, "source": view.catalogue.source(), "tags": tool.tags});
        // Absent and not empty for a tool without them, so that a condition on them fails closed.
        if let Some(endpoint) = &tool.endpoint {
            (facts["method"], facts["path"]) = (endpoint.method.as_str().into(), endpoint.path.as_str().into());
        }
        facts
    }
}

impl Condition {
    pub fn compile(source: &str) -> Result<Self, String> {
        COMPILED.get_or_try(source.to_owned(), || Compiled::new(source)).map(Self)
    }

    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// The top-level arguments that it reads by name.
    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        self.0.fields.iter().filter(|path| path.len() == 1).map(|path| path[0].as_str())
    }

    pub fn evaluate(&self, facts: &Facts<'_>) -> Result<bool, String> {
        let Compiled { source, program, fields, reach } = &*self.0;
        let [uses_arguments, uses_claims, uses_tool] = reach.each_ref().map(|paths| !paths.is_empty());
        if uses_arguments && facts.arguments.has_rounded_numbers() {
            return Err("an argument is a number with too many digits to compare exactly".into());
        }
        // The condition would judge `amount`, while an API that ignores case acts on `Amount`.
        let declared = |key: &str| facts.target.tool.parameters.iter().any(|parameter| parameter.argument == key);
        let respelt = fields.iter().find_map(|path| find_respelling(facts.arguments.as_value(), path, &declared));
        if let Some((key, name)) = respelt {
            return Err(format!("`{}` could be taken for `{name}`; write it that way, once", excerpt(key, 64)));
        }
        // `has(claims.groups) && ...` would otherwise take a list that was left out for an empty one.
        if let Some(name) =
            facts.caller.filter(|_| uses_claims).and_then(|it| it.withheld_claims().find(|name| source.contains(name)))
        {
            return Err(format!("the issuer left the claim `{name}` out of the token"));
        }
        let (no_claims, tool) = (json!({}), if uses_tool { facts.of_tool() } else { Value::Null });
        let values = [facts.arguments.as_value(), facts.caller.map_or(&no_claims, |caller| &caller.claims), &tool];
        let mut context = Context::with_env(ENVIRONMENT.clone());
        for ((name, value), paths) in VARIABLES.into_iter().zip(values).zip(reach).filter(|(_, it)| !it.is_empty()) {
            context
                .add_variable_as_val(name, parts_to_cel(value, &paths.iter().map(Vec::as_slice).collect::<Vec<_>>()));
        }
        match without_panic(|| program.execute(&context))? {
            Ok(cel::Value::Bool(holds)) => Ok(holds),
            Ok(_) => Err("the result is not true or false".into()),
            Err(error) => Err(excerpt(&error.to_string(), 200).into_owned()),
        }
    }
}

impl Compiled {
    fn new(source: &str) -> Result<Self, String> {
        if source.len() > LONGEST_SOURCE {
            return Err(format!("a condition has at most {LONGEST_SOURCE} characters"));
        }
        let program =
            without_panic(|| ENVIRONMENT.compile(source))?.map_err(|errors| format!("not valid CEL: {errors}"))?;
        let references = program.references();
        let is_known = |name: &&str| VARIABLES.contains(name) || TYPE_NAMES.contains(name);
        if let Some(unknown) = references.variables().into_iter().find(|name| !is_known(name)) {
            return Err(format!("`{unknown}` is not known; a condition can use `args`, `claims` and `tool`"));
        }
        let is_defined = |name: &&str| !name.starts_with(char::is_alphabetic) || ENVIRONMENT.function(name).is_some();
        if let Some(unknown) = references.functions().into_iter().find(|name| !is_defined(name)) {
            return Err(format!("CEL has no function `{unknown}`"));
        }
        let mut fields = BTreeSet::new();
        note_fields(program.expression(), &[("args", Vec::new()), (ABSOLUTE_ARGS, Vec::new())], &mut fields);
        let reach_of =
            |name| if references.has_variable(name) { reach(program.expression(), name) } else { Vec::new() };
        let reach = VARIABLES.map(reach_of);
        Ok(Self { source: source.to_owned(), program, fields, reach })
    }
}

/// The library has paths that panic, such as an overflow in a time zone's offset. They must fail closed too.
fn without_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| "the CEL library cannot handle this".to_owned())
}

/// Adds the fields that `expression` reads to `found`, and returns the one that it stands for, if any.
/// `variables` are those that stand for a field, innermost last.
fn note_fields(
    expression: &IdedExpr,
    variables: &[(&str, FieldPath)],
    found: &mut BTreeSet<FieldPath>,
) -> Option<FieldPath> {
    let mut visit = |inner: &IdedExpr| note_fields(inner, variables, found);
    let (mut path, key) = match &expression.expr {
        Expr::Ident(name) => return variables.iter().rfind(|(own, _)| own == name).map(|(_, path)| path.clone()),
        Expr::Select(select) => (visit(&select.operand)?, select.field.as_str()),
        Expr::Call(call) => {
            let mut paths: Vec<_> = call.args.iter().chain(call.target.as_deref()).map(visit).collect();
            let (holder, key) = match call.func_name.as_str() {
                operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT => (0, 1),
                operators::IN => (1, 0),
                _ => return None,
            };
            let path = paths.get_mut(holder)?.take()?;
            match &call.args.get(key)?.expr {
                Expr::Literal(LiteralValue::String(key)) => (path, key.inner()),
                _ => return Some(path),
            }
        }
        Expr::Comprehension(each) => {
            let range = visit(&each.iter_range);
            let item = range.clone().map(|path| (each.iter_var.as_str(), path));
            let inner: Vec<_> = variables.iter().cloned().chain(item).collect();
            note_fields(&each.loop_step, &inner, found);
            return range;
        }
        Expr::List(list) => return list.elements.iter().filter_map(visit).last(),
        Expr::Map(map) => {
            for entry in &map.entries {
                if let EntryExpr::MapEntry(entry) = &entry.expr {
                    visit(&entry.key);
                    visit(&entry.value);
                }
            }
            return None;
        }
        _ => return None,
    };
    path.push(key.to_owned());
    found.insert(path.clone());
    Some(path)
}

/// Each chain from `variable`, such as `args.body.lines`. Whatever is done with one stays within its value.
fn reach(expression: &IdedExpr, variable: &str) -> Vec<FieldPath> {
    fn chain(expression: &IdedExpr, variable: &str) -> Option<FieldPath> {
        match &expression.expr {
            Expr::Ident(name) if name.trim_start_matches('.') == variable => Some(Vec::new()),
            Expr::Select(select) => Some([chain(&select.operand, variable)?, vec![select.field.clone()]].concat()),
            _ => None,
        }
    }
    if let Some(path) = chain(expression, variable) {
        return vec![path];
    }
    let parts: Vec<&IdedExpr> = match &expression.expr {
        Expr::Ident(_) | Expr::Literal(_) => Vec::new(),
        Expr::Select(select) => vec![&select.operand],
        Expr::Call(call) => call.args.iter().chain(call.target.as_deref()).collect(),
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Comprehension(it) => vec![&it.iter_range, &it.accu_init, &it.loop_cond, &it.loop_step, &it.result],
        // These are rare, and reaching everything is never wrong.
        Expr::Map(_) | Expr::Struct(_) | Expr::Unspecified => return vec![Vec::new()],
    };
    parts.into_iter().flat_map(|part| reach(part, variable)).collect()
}

/// A key that an API could take for the field at `path`, and that field's name. `declared` keys at the top are exempt.
fn find_respelling<'a>(
    value: &'a Value,
    path: &'a [String],
    declared: &dyn Fn(&str) -> bool,
) -> Option<(&'a str, &'a str)> {
    match (value, path) {
        (Value::Array(items), _) => items.iter().find_map(|item| find_respelling(item, path, declared)),
        (_, [name]) => json::members(value)
            .find(|(key, _)| Reserved::is_respelling(key, name) && !declared(key))
            .map(|(key, _)| (key.as_str(), name.as_str())),
        (_, [name, rest @ ..]) => find_respelling(value.get(name)?, rest, &|_| false),
        (_, []) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fields_that_a_condition_reads_are_known() {
        for (source, expected) in [
            ("args.body.amount < claims.limit", "body body.amount"),
            (".args.body.amount < 5", "body body.amount"),
            ("'force' in args['body'] || has(args.a.b)", "a a.b body body.force"),
            ("args.lines.filter(it, it.a).all(it, it.b) && args.lines[0].c", "lines lines.a lines.b lines.c"),
        ] {
            let fields: Vec<String> = Compiled::new(source).unwrap().fields.iter().map(|it| it.join(".")).collect();
            assert_eq!(fields.join(" "), expected);
        }
    }

    #[test]
    fn a_condition_gets_all_that_it_can_reach_and_no_more() {
        let whole = json!({"id": 1, "body": {"amount": 2, "lines": [{"a": 3, "b": 4}]}});
        for (source, expected) in [
            ("args.body.amount < 5 && has(args.absent.a)", &json!({"body": {"amount": 2}})),
            ("has(args.id) || args.id.a.b in [args.body.amount]", &json!({"id": 1, "body": {"amount": 2}})),
            ("args.body.lines.all(it, it.a > args.id)", &json!({"id": 1, "body": {"lines": whole["body"]["lines"]}})),
            ("args.body.size() > args.body.amount", &json!({"body": whole["body"]})),
            ("args.body[claims.field].a", &json!({"body": whole["body"]})),
            ("args.id > 0 && 'force' in args", &whole),
            ("has(.args.id)", &json!({"id": 1})),
            ("[args].all(it, it.id > 0)", &whole),
            ("{'k': args.id}.k > 0", &whole),
        ] {
            let [reach, ..] = Compiled::new(source).unwrap().reach;
            let paths: Vec<_> = reach.iter().map(Vec::as_slice).collect();
            assert!(parts_to_cel(&whole, &paths).equals(&*parts_to_cel(expected, &[&[]])), "{source}");
        }
    }

    #[test]
    fn mistakes_are_found_at_load() {
        for (source, named) in [
            ("arg.id == 1", "`arg`"),
            ("matches(id, 'a')", "`id`"),
            ("args.id.startswith('a')", "`startswith`"),
            ("args.id ==", "CEL"),
        ] {
            let error = Condition::compile(source).err().unwrap();
            assert!(error.contains(named), "{error}");
        }
        for source in [
            "args.body.lines.all(line, line.count < 5 && line.sku.matches('^A'))",
            "has(claims.org) && type(args.id) == string && size(args.id) > 0 && 'a' in tool.tags",
            "timestamp(args.at) < timestamp('2030-01-01T00:00:00Z') + duration('1h') || int(args.id) > 0",
        ] {
            assert_eq!(Condition::compile(source).err(), None);
        }
    }
}
