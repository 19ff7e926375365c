//! Compiling and evaluating a condition.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use cel::common::value::{CowVal, Val};
use cel::context::VariableResolver;
use cel::{Context, Env, Program, RuntimeOptions};
use serde_json::{Value, json};
use toolgate_core::budget;
use toolgate_core::interner::Interner;
use toolgate_core::json::excerpt;
use toolgate_core::settings::ConfigError;

use super::analysis::argument_fields;
use super::error::ConditionError;
use super::facts::{ArgumentUse, Facts};
use super::meter::{self, Metered};
use super::reach::Reach;
use super::values::to_cel;
use crate::config::{Setting, Values};

const VARIABLES: [&str; 4] = ["args", "claims", "tool", "values"];
const TYPE_NAMES: [&str; 11] =
    ["int", "uint", "double", "bool", "string", "bytes", "list", "map", "null_type", "type", "optional"];
/// A caller's arguments decide how long a comprehension runs, so it is limited.
const MAX_ITERATIONS: u64 = 100_000;
const MAX_SOURCE_LENGTH: usize = 4096;
const MAX_QUOTED_ERROR_BYTES: usize = 200;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    environment.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    meter::declare_functions(&mut environment);
    Arc::new(environment)
});

/// Tenants tend to have the same conditions, so each source text is compiled once.
static COMPILED: LazyLock<Interner<String, CompiledCondition>> = LazyLock::new(Interner::default);

pub struct Condition {
    compiled: Arc<CompiledCondition>,
    /// A tenant's, without its secrets. It is null if the condition reads none.
    values: Value,
}

/// The reach of a variable that the condition does not use is `None`.
struct CompiledCondition {
    source: String,
    metered: Metered,
    arguments: Option<Arc<ArgumentUse>>,
    claims: Option<Reach>,
    tool: Option<Reach>,
    values: Option<Reach>,
}

impl Condition {
    pub fn compile(source: &str, values: &Values) -> Result<Self, ConfigError> {
        let compiled = COMPILED.get_or_try(source.to_owned(), || CompiledCondition::new(source))?;
        let Some(reach) = &compiled.values else { return Ok(Self { compiled, values: Value::Null }) };
        check_values(reach, values)?;
        Ok(Self { compiled, values: values.data().into() })
    }

    pub fn source(&self) -> &str {
        &self.compiled.source
    }

    /// The arguments and the fields inside them that the condition reads by name. Each comes after its parent.
    pub fn fields(&self) -> impl Iterator<Item = &[String]> {
        self.compiled.arguments.iter().flat_map(|used| &used.fields).map(Vec::as_slice)
    }

    pub fn reads_claims(&self) -> bool {
        self.compiled.claims.is_some()
    }

    pub fn evaluate(&self, facts: &Facts<'_>) -> Result<bool, ConditionError> {
        self.compiled.metered.begin_evaluation()?;
        let target = facts.target;
        let holds = self.compiled.execute(facts, &self.values, target.name)?;
        // The condition may have been written for either name, and must not lapse under the other.
        if self.compiled.tool.is_some()
            && let Some(other_name) = target.view.catalogue.unadjusted_name(target.position)
            && self.compiled.execute(facts, &self.values, &other_name)? != holds
        {
            let reason = format!("the tool is also known as `{other_name}`, for which the outcome differs");
            return Err(ConditionError::Evaluation { reason });
        }
        Ok(holds)
    }
}

impl CompiledCondition {
    fn new(source: &str) -> Result<Self, ConfigError> {
        let program = parse(source, &VARIABLES, "`args`, `claims` and `tool`")?;
        let expression = program.expression();
        let fields = argument_fields(expression).map_err(|error| ConfigError::new(error.to_string()))?;
        Ok(Self {
            source: source.to_owned(),
            metered: Metered::new(expression).map_err(|error| ConfigError::new(error.to_string()))?,
            arguments: Reach::of(expression, "args").map(|reach| Arc::new(ArgumentUse { fields, reach })),
            claims: Reach::of(expression, "claims"),
            tool: Reach::of(expression, "tool"),
            values: Reach::of(expression, "values"),
        })
    }

    fn execute(&self, facts: &Facts<'_>, values: &Value, tool_name: &str) -> Result<bool, ConditionError> {
        let arguments = self.arguments.as_ref().map(|used| facts.read_arguments(used)).transpose()?;
        if self.claims.is_some() {
            facts.check_no_claim_is_withheld(&self.source)?;
        }
        let no_claims = json!({});
        let claims = facts.caller.map_or(&no_claims, |caller| &caller.claims);
        let claims = self.claims.as_ref().map(|reach| to_cel(claims, reach)).transpose()?;
        let tool = if self.tool.is_some() { facts.tool_value(tool_name) } else { Value::Null };
        let tool = self.tool.as_ref().map(|reach| to_cel(&tool, reach)).transpose()?;
        let values = self.values.as_ref().map(|reach| to_cel(values, reach)).transpose()?;
        let variables = [
            ("args", arguments.as_deref()),
            ("claims", claims.as_deref()),
            ("tool", tool.as_deref()),
            ("values", values.as_deref()),
        ];
        run(&self.metered, &Variables(&variables))
    }
}

/// `hint` names the `variables` in an error.
pub(super) fn parse(source: &str, variables: &[&str], hint: &str) -> Result<Program, ConfigError> {
    if source.len() > MAX_SOURCE_LENGTH {
        return Err(ConfigError::new(format!("a condition has at most {MAX_SOURCE_LENGTH} characters")));
    }
    let Some(compiled) = catch_panic(|| ENVIRONMENT.compile(source)) else {
        return Err(ConfigError::new(ConditionError::LibraryPanic.to_string()));
    };
    let program = compiled.map_err(|errors| ConfigError::new(format!("not valid CEL: {errors}")))?;
    check_references(&program, variables, hint)?;
    Ok(program)
}

/// The names of variables, with the values of those that are used.
pub(super) struct Variables<'a>(pub &'a [(&'a str, Option<&'a dyn Val>)]);

impl VariableResolver for Variables<'_> {
    fn resolve<'b>(&'b self, wanted: &str) -> Option<CowVal<'b, 'b>> {
        let (_, value) = self.0.iter().find(|(name, _)| *name == wanted)?;
        Some(CowVal::Borrowed((*value)?))
    }
}

pub(super) fn run(metered: &Metered, variables: &Variables<'_>) -> Result<bool, ConditionError> {
    let charge_round = || budget::spend(metered.steps).is_err();
    let mut context = Context::with_env(ENVIRONMENT.clone());
    context.set_interrupt(&charge_round);
    context.set_variable_resolver(variables);
    let Some(outcome) = catch_panic(|| context.resolve(&metered.expression)) else {
        return Err(ConditionError::LibraryPanic);
    };
    // The library may have passed over the error of a spent budget.
    budget::spend(0)?;
    match outcome {
        Ok(cel::Value::Bool(holds)) => Ok(holds),
        Ok(_) => Err(ConditionError::NotBoolean),
        Err(error) => {
            let reason = excerpt(&error.to_string(), MAX_QUOTED_ERROR_BYTES).into_owned();
            Err(ConditionError::Evaluation { reason })
        }
    }
}

/// Refuses unknown variables and functions, which CEL itself would report only in a call.
fn check_references(program: &Program, variables: &[&str], hint: &str) -> Result<(), ConfigError> {
    let references = program.references();
    for name in references.variables() {
        if !variables.contains(&name) && !TYPE_NAMES.contains(&name) {
            let message = format!("`{name}` is not known; a condition can use {hint}");
            return Err(ConfigError::new(message));
        }
    }
    for name in references.functions() {
        let is_operator = !name.starts_with(char::is_alphabetic);
        if !is_operator && ENVIRONMENT.function(name).is_none() {
            return Err(ConfigError::new(format!("CEL has no function `{name}`")));
        }
    }
    Ok(())
}

fn check_values(reach: &Reach, values: &Values) -> Result<(), ConfigError> {
    if values.is_empty() {
        return Err(ConfigError::new("`values` is only for a condition in a template"));
    }
    for name in reach.fields.keys() {
        match values.get(name) {
            Some(Setting::Data(_)) => {}
            Some(_) => return Err(ConfigError::new(format!("`{name}` is a secret, which no condition can read"))),
            None => return Err(ConfigError::new(format!("the template's `values` has no `{name}`"))),
        }
    }
    Ok(())
}

/// Returns `None` if `work` panics. The library can, as on an overflow in a time zone's offset, and a condition must
/// fail closed then too.
fn catch_panic<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

#[cfg(test)]
mod tests {
    use toolgate_core::arguments::{MAX_TREE_NODES, TooManyNodes};
    use toolgate_core::json::Document;

    use super::*;

    #[test]
    fn the_fields_that_a_condition_reads_are_known() {
        for (source, expected) in [
            ("args.body.amount < claims.limit", "body body.amount"),
            (".args.body.amount < 5", "body body.amount"),
            ("'force' in args['body'] || has(args.a.b)", "a a.b body body.force"),
            ("args.lines.filter(it, it.a).all(it, it.b) && args.lines[0].c", "lines lines.a lines.b lines.c"),
            ("args.lines.map(it, it.size).all(it, it.w)", "lines lines.size lines.size.w"),
            ("(args.to + args.cc).all(it, it.host)", "cc cc.host to to.host"),
            ("[args.a, args.b].all(it, it.c)", "a a.c b b.c"),
            ("{'x': args.a, 'y': args.b}[claims.which].c", "a a.c b b.c"),
            ("args.?body.orValue({}).force", "body body.force"),
            ("(has(args.body) ? args.body : {}).force", "body body.force"),
            ("args.?body.optMap(it, it.amount < args.limit).orValue(true)", "body body.amount limit"),
        ] {
            let condition = Condition::compile(source, &Values::default()).unwrap();
            let fields: Vec<String> = condition.fields().map(|path| path.join(".")).collect();
            assert_eq!(fields.join(" "), expected);
        }
    }

    #[test]
    fn a_condition_that_doubles_its_fields_again_and_again_is_refused() {
        let source = format!("[args]{}.size() > 0", ".map(it, [it.a, it.b])".repeat(9));
        let error = CompiledCondition::new(&source).err().unwrap().to_string();
        assert!(error.contains("more than 256 fields"), "{error}");
    }

    #[test]
    fn a_condition_gets_all_that_it_can_reach_and_no_more() {
        let whole = json!({"id": 1, "body": {"amount": 2, "lines": [{"a": 3, "b": 4}]}});
        for (source, expected) in [
            ("args.body.amount < 5 && has(args.absent.a)", &json!({"body": {"amount": 2}})),
            ("has(args.id) || args.id.a.b in [args.body.amount]", &json!({"id": 1, "body": {"amount": 2}})),
            ("args.body.lines.all(it, it.a > args.id)", &json!({"id": 1, "body": {"lines": [{"a": 3}]}})),
            ("args.body.lines.filter(it, it.a > 0) == []", &json!({"body": {"lines": whole["body"]["lines"]}})),
            ("!has(args.body) || args['body'].amount < 5", &json!({"body": {"amount": 2}})),
            ("size(args.body.lines) < 5", &json!({"body": {"lines": [{}]}})),
            ("args.body.size() > args.body.amount", &json!({"body": {"amount": 2, "lines": []}})),
            ("args.body[claims.field].a", &json!({"body": whole["body"]})),
            ("args.id > 0 && 'force' in args", &whole),
            ("has(.args.id)", &json!({"id": 1})),
            ("[args].all(it, it.id > 0)", &whole),
            ("{'k': args.id}.k > 0", &json!({"id": 1})),
        ] {
            let reach = &CompiledCondition::new(source).unwrap().arguments.unwrap().reach;
            assert!(to_cel(&whole, reach).unwrap().equals(&*to_cel(expected, &all()).unwrap()), "{source}");
        }
    }

    fn all() -> Reach {
        Reach { is_whole: true, ..Reach::default() }
    }

    #[test]
    fn leaving_out_what_is_not_reached_changes_no_outcome() {
        let line = |sku: &str| json!({"sku": sku, "count": 2, "tags": [{"k": "x", "v": 1}], "size": {"w": 1}});
        let document = Document::from(&json!({"id": 1, "body": {"lines": [line("A"), line("B")], "to": {"a": "b"}}}));
        let chains = ["args", "args.body", "args.body.lines", "args['body']['to']", "args.id", "args.absent"];
        let uses = [
            "has(X.a)",
            "size(X) == 2",
            "X.size() == 1",
            "'a' in X",
            "X == {'a': 'b'}",
            "X[0].count == 2",
            "X.exists(it, it == 'a' && X[it] == 'b')",
            "X.exists(it, it.sku == 'B' && it.tags.all(it, it.v == 1) && has(it.size.w))",
            "X.all(args, args.count == 2 && .args.id == 1)",
            "X.all(.args, has(.args.id))",
            "X.all(it, [{'sku': 1}].all(it, it.sku == 1) && it.sku != '')",
            "X.filter(it, it.sku == 'A').all(it, it.tags[0].k == 'x')",
            "X.map(it, it.size).all(it, it.w == 1)",
            "X.exists_one(it, size(it.tags) == 1 && it['sku'] == 'A')",
            "X.?a.orValue('') == 'b'",
        ];
        for template in uses {
            let mut outcomes = Vec::new();
            for source in chains.map(|chain| template.replace('X', chain)) {
                let compiled = CompiledCondition::new(&source).unwrap();
                let [in_part, whole] = [&compiled.arguments.as_ref().unwrap().reach, &all()].map(|reach| {
                    let arguments = to_cel(document.root(), reach).unwrap();
                    run(&compiled.metered, &Variables(&[("args", Some(&*arguments))])).ok()
                });
                assert_eq!(in_part, whole, "{source}");
                outcomes.push(whole);
            }
            assert!(outcomes.contains(&Some(true)), "{template}");
        }
    }

    #[test]
    fn only_the_parts_that_are_reached_count_towards_the_limit() {
        let document = Document::from(&json!({"total": 5, "lines": vec![0; MAX_TREE_NODES]}));
        let error_of =
            |source| to_cel(document.root(), &CompiledCondition::new(source).unwrap().arguments.unwrap().reach).err();
        assert_eq!(error_of("has(args.lines) && args.total > 1"), None);
        assert_eq!(error_of("0 in args.lines"), Some(TooManyNodes.into()));
    }

    #[test]
    fn errors_are_found_at_load() {
        for (source, named) in [
            ("arg.id == 1", "`arg`"),
            ("matches(id, 'a')", "`id`"),
            ("args.id.startswith('a')", "`startswith`"),
            ("args.id ==", "CEL"),
            ("args.to.all(it, it.matches('(a'))", "unclosed group"),
            (r"matches(args.id, r'\w{1000}{1000}')", "regular expression"),
        ] {
            let error = Condition::compile(source, &Values::default()).err().unwrap().to_string();
            assert!(error.contains(named), "{error}");
        }
        for source in [
            "args.body.lines.all(line, line.count < 5 && line.sku.matches('^A'))",
            "has(claims.org) && type(args.id) == string && size(args.id) > 0 && 'a' in tool.tags",
            "timestamp(args.at) < timestamp('2030-01-01T00:00:00Z') + duration('1h') || int(args.id) > 0",
        ] {
            assert_eq!(Condition::compile(source, &Values::default()).err().map(|error| error.to_string()), None);
        }
    }
}
