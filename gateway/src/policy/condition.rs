//! A rule's `when`: CEL over the arguments, the claims and the tool.

use std::cell::OnceCell;
use std::sync::{Arc, LazyLock};

use cel::objects::{Key, Map};
use cel::{Context, Env, Program, RuntimeOptions};
use serde_json::{Value, json};
use toolgate_handlers::interner::Interner;
use toolgate_handlers::{Arguments, Caller};

use super::Target;

const VARIABLES: [&str; 3] = ["args", "claims", "tool"];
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

pub(super) struct Condition(Arc<Compiled>);

struct Compiled {
    source: String,
    program: Program,
    /// For each of [`VARIABLES`], whether it is used.
    uses: [bool; 3],
}

/// What conditions may look at in one call. Each variable is converted when first needed.
pub(super) struct Facts<'a> {
    target: Target<'a>,
    caller: Option<&'a Caller>,
    arguments: &'a Arguments,
    converted: [OnceCell<cel::Value>; 3],
}

impl<'a> Facts<'a> {
    pub fn new(target: Target<'a>, caller: Option<&'a Caller>, arguments: &'a Arguments) -> Self {
        Self { target, caller, arguments, converted: Default::default() }
    }

    fn variable(&self, index: usize) -> cel::Value {
        let convert = || match VARIABLES[index] {
            "args" => to_cel(self.arguments.as_value()),
            "claims" => to_cel(self.caller.map_or(&json!({}), |caller| &caller.claims)),
            _ => {
                let Target { tool, name, view, .. } = self.target;
                let mut facts = json!({"name": name, "source": view.catalogue.source(), "tags": tool.tags});
                // Absent and not empty for a tool without them, so that a condition on them fails closed.
                if let Some(endpoint) = &tool.endpoint {
                    (facts["method"], facts["path"]) = (endpoint.method.as_str().into(), endpoint.path.as_str().into());
                }
                to_cel(&facts)
            }
        };
        self.converted[index].get_or_init(convert).clone()
    }
}

impl Condition {
    pub fn compile(source: &str) -> Result<Self, String> {
        COMPILED.get_or_try(source.to_owned(), || Compiled::new(source)).map(Self)
    }

    pub fn source(&self) -> &str {
        &self.0.source
    }

    pub fn evaluate(&self, facts: &Facts<'_>) -> Result<bool, String> {
        let Compiled { source, program, uses } = &*self.0;
        if uses[0] && facts.arguments.has_rounded_numbers() {
            return Err("an argument is a number with too many digits to compare exactly".into());
        }
        // `has(claims.groups) && ...` would otherwise take a list that was left out for an empty one.
        if let Some(name) =
            facts.caller.filter(|_| uses[1]).and_then(|it| it.withheld_claims().find(|name| source.contains(name)))
        {
            return Err(format!("the issuer left the claim `{name}` out of the token"));
        }
        let mut context = Context::with_env(ENVIRONMENT.clone());
        for (index, name) in VARIABLES.into_iter().enumerate().filter(|(index, _)| uses[*index]) {
            context.add_variable_from_value(name, facts.variable(index));
        }
        match program.execute(&context) {
            Ok(cel::Value::Bool(holds)) => Ok(holds),
            Ok(_) => Err("the result is not true or false".into()),
            Err(error) => Err(toolgate_handlers::json::excerpt(&error.to_string(), 200).into_owned()),
        }
    }
}

impl Compiled {
    fn new(source: &str) -> Result<Self, String> {
        if source.len() > LONGEST_SOURCE {
            return Err(format!("a condition has at most {LONGEST_SOURCE} characters"));
        }
        let program = ENVIRONMENT.compile(source).map_err(|errors| format!("not valid CEL: {errors}"))?;
        let references = program.references();
        // The names that macros bind, as in `all(line, ...)`, are listed as variables too.
        let compact: String = source.split_whitespace().collect();
        let is_bound =
            |name: &str| name.starts_with('@') || ["(", ","].iter().any(|it| compact.contains(&format!("{it}{name},")));
        let is_known = |name: &&str| VARIABLES.contains(name) || TYPE_NAMES.contains(name) || is_bound(name);
        if let Some(unknown) = references.variables().into_iter().find(|name| !is_known(name)) {
            return Err(format!("`{unknown}` is not known; a condition can use `args`, `claims` and `tool`"));
        }
        let is_defined = |name: &&str| !name.starts_with(char::is_alphabetic) || ENVIRONMENT.function(name).is_some();
        if let Some(unknown) = references.functions().into_iter().find(|name| !is_defined(name)) {
            return Err(format!("CEL has no function `{unknown}`"));
        }
        let uses = VARIABLES.map(|name| references.has_variable(name));
        Ok(Self { source: source.to_owned(), program, uses })
    }
}

/// Whole numbers become `int`, which is what literals are; the library's own conversion makes them `uint`.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => cel::Value::Bool(*flag),
        Value::Number(number) => (number.as_i64().map(cel::Value::Int))
            .or(number.as_u64().map(cel::Value::UInt))
            .unwrap_or(cel::Value::Float(number.as_f64().unwrap_or(f64::NAN))),
        Value::String(text) => cel::Value::String(text.clone().into()),
        Value::Array(items) => cel::Value::List(Arc::new(items.iter().map(to_cel).collect())),
        Value::Object(members) => {
            let map = members.iter().map(|(key, value)| (Key::String(key.clone().into()), to_cel(value))).collect();
            cel::Value::Map(Map { map: Arc::new(map) })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mistakes_are_found_at_load() {
        for (source, named) in
            [("arg.id == 1", "`arg`"), ("args.id.startswith('a')", "`startswith`"), ("args.id ==", "CEL")]
        {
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
