//! Compiling and evaluating a condition.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use cel::{Context, Env, Program, RuntimeOptions};
use serde_json::{Value, json};
use toolgate_core::budget;
use toolgate_core::interner::Interner;
use toolgate_core::json::excerpt;
use toolgate_core::settings::ConfigError;

use super::analysis::{VariablePath, argument_fields, reachable_paths};
use super::error::ConditionError;
use super::facts::Facts;
use super::meter::{self, Metered};
use super::values::parts_to_cel;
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

struct CompiledCondition {
    source: String,
    metered: Metered,
    /// The fields below `args` that the condition reads.
    argument_fields: BTreeSet<VariablePath>,
    reachable: ReachablePaths,
}

/// The parts of each variable that a condition can reach. Only these are converted, since a body may be large.
///
/// The list of a variable that the condition does not use is empty.
struct ReachablePaths {
    arguments: Vec<VariablePath>,
    claims: Vec<VariablePath>,
    tool: Vec<VariablePath>,
    values: Vec<VariablePath>,
}

impl Condition {
    pub fn compile(source: &str, values: &Values) -> Result<Self, ConfigError> {
        let compiled = COMPILED.get_or_try(source.to_owned(), || CompiledCondition::new(source))?;
        let paths = &compiled.reachable.values;
        check_values(paths, values)?;
        let values = if paths.is_empty() { Value::Null } else { values.data().into() };
        Ok(Self { compiled, values })
    }

    pub fn source(&self) -> &str {
        &self.compiled.source
    }

    /// The arguments and the fields inside them that the condition reads by name. Each comes after its parent.
    pub fn fields(&self) -> impl Iterator<Item = &[String]> {
        self.compiled.argument_fields.iter().map(Vec::as_slice)
    }

    pub fn reads_claims(&self) -> bool {
        !self.compiled.reachable.claims.is_empty()
    }

    pub fn evaluate(&self, facts: &Facts<'_>) -> Result<bool, ConditionError> {
        self.compiled.metered.begin_evaluation()?;
        self.compiled.check_facts(facts)?;
        let target = facts.target;
        let holds = self.compiled.execute(facts, &self.values, target.name)?;
        // The condition may have been written for either name, and must not lapse under the other.
        if !self.compiled.reachable.tool.is_empty()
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
        let reachable = ReachablePaths {
            arguments: paths_into(&program, "args"),
            claims: paths_into(&program, "claims"),
            tool: paths_into(&program, "tool"),
            values: paths_into(&program, "values"),
        };
        let argument_fields = argument_fields(program.expression());
        let metered = Metered::new(program.expression()).map_err(|error| ConfigError::new(error.to_string()))?;
        Ok(Self { source: source.to_owned(), metered, argument_fields, reachable })
    }

    /// Refuses facts from which the condition could come to a wrong answer.
    fn check_facts(&self, facts: &Facts<'_>) -> Result<(), ConditionError> {
        if !self.reachable.arguments.is_empty() && facts.arguments.has_rounded_numbers() {
            return Err(ConditionError::RoundedNumber);
        }
        for path in &self.argument_fields {
            facts.check_spelling(path)?;
        }
        if !self.reachable.claims.is_empty() {
            facts.check_no_claim_is_withheld(&self.source)?;
        }
        Ok(())
    }

    fn execute(&self, facts: &Facts<'_>, values: &Value, tool_name: &str) -> Result<bool, ConditionError> {
        let no_claims = json!({});
        let claims = facts.caller.map_or(&no_claims, |caller| &caller.claims);
        let tool = if self.reachable.tool.is_empty() { Value::Null } else { facts.tool_value(tool_name) };
        let arguments = facts.arguments.parts(&self.reachable.arguments)?;
        let variables: [Variable<'_>; 4] = [
            ("args", &arguments, &self.reachable.arguments),
            ("claims", claims, &self.reachable.claims),
            ("tool", &tool, &self.reachable.tool),
            ("values", values, &self.reachable.values),
        ];
        run(&self.metered, &variables)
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

/// A variable's name, its value, and the parts of it that the condition can reach.
type Variable<'a> = (&'a str, &'a Value, &'a [VariablePath]);

pub(super) fn run(metered: &Metered, variables: &[Variable<'_>]) -> Result<bool, ConditionError> {
    let charge_round = || budget::spend(metered.steps).is_err();
    let mut context = Context::with_env(ENVIRONMENT.clone());
    context.set_interrupt(&charge_round);
    for (name, value, reachable) in variables {
        add_variable(&mut context, name, value, reachable);
    }
    let Some(outcome) = catch_panic(|| context.resolve(&metered.expression)) else {
        return Err(ConditionError::LibraryPanic);
    };
    // The variables may have been converted only in part.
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

/// `paths` are those that the condition reads below `values`.
fn check_values(paths: &[VariablePath], values: &Values) -> Result<(), ConfigError> {
    if !paths.is_empty() && values.is_empty() {
        return Err(ConfigError::new("`values` is only for a condition in a template"));
    }
    for name in paths.iter().filter_map(|path| path.first()) {
        match values.get(name) {
            Some(Setting::Data(_)) => {}
            Some(_) => return Err(ConfigError::new(format!("`{name}` is a secret, which no condition can read"))),
            None => return Err(ConfigError::new(format!("the template's `values` has no `{name}`"))),
        }
    }
    Ok(())
}

pub(super) fn paths_into(program: &Program, variable: &str) -> Vec<VariablePath> {
    if program.references().has_variable(variable) {
        reachable_paths(program.expression(), variable)
    } else {
        Vec::new()
    }
}

fn add_variable<'a>(context: &mut Context<'_, 'a>, name: &str, value: &'a Value, reachable: &[VariablePath]) {
    if reachable.is_empty() {
        return;
    }
    let paths: Vec<&[String]> = reachable.iter().map(Vec::as_slice).collect();
    context.add_variable_as_val(name, parts_to_cel(value, &paths));
}

/// Returns `None` if `work` panics. The library can, as on an overflow in a time zone's offset, and a condition must
/// fail closed then too.
fn catch_panic<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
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
            let compiled = CompiledCondition::new(source).unwrap();
            let fields: Vec<String> = compiled.argument_fields.iter().map(|path| path.join(".")).collect();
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
            let reachable = CompiledCondition::new(source).unwrap().reachable;
            let paths: Vec<_> = reachable.arguments.iter().map(Vec::as_slice).collect();
            assert!(parts_to_cel(&whole, &paths).equals(&*parts_to_cel(expected, &[&[]])), "{source}");
        }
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
