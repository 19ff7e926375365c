//! Making a condition spend the budget.
//!
//! The library counts only the rounds of loops, while one operator can read or copy all of a large argument. So such
//! operands are wrapped in functions that charge for a value and pass it on. No source text can spell their names.

use std::cell::Cell;

use cel::common::ast::{CallExpr, EntryExpr, Expr, IdedExpr, LiteralValue, operators};
use cel::common::functions::Function;
use cel::common::types::{CelBool, CelBytes, CelList, CelMap, CelOptional, CelString, DYN_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{Env, ExecutionError};
use toolgate_core::budget::{self, OverBudget};

use super::pattern::{Pattern, PatternError};

const STEPS_PER_EXPRESSION: usize = 10;
const STEPS_PER_VALUE_READ: usize = 2;
const STEPS_PER_VALUE_COPIED: usize = 10;
const TEXT_BYTES_PER_STEP: usize = 8;
/// What a value takes in memory, without its text.
const BYTES_PER_VALUE: usize = 48;
const MAX_COPIED_BYTES: usize = 64 << 20;

const READ: &str = "@read";
const COPY: &str = "@copy";
const SEARCH: &str = "@search";
const MEASURE: &str = "@measure";
const MATCHES: &str = "@matches";

thread_local! {
    /// By the evaluation that is running on this thread.
    static COPIED_BYTES: Cell<usize> = const { Cell::new(0) };
}

type Operands<'b, 'v> = Vec<CowVal<'b, 'v>>;
type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

pub(super) fn declare_functions(environment: &mut Env) {
    let functions: [(&str, usize, Function); 5] =
        [(READ, 1, read), (COPY, 1, copy), (SEARCH, 1, search), (MEASURE, 1, measure), (MATCHES, 2, matches)];
    for (name, operands, function) in functions {
        // Only a name that is taken fails. A condition that needs the function would then fail closed.
        let _ = environment.add_overload(name, name, (0..operands).map(|_| DYN_TYPE).collect::<Vec<_>>(), function);
    }
}

/// An expression that charges for its work.
pub(super) struct Metered {
    pub expression: IdedExpr,
    /// The most that the expression, or one round of a loop in it, costs apart from the size of its values.
    pub steps: usize,
}

impl Metered {
    /// This compiles the patterns that are literals.
    pub fn new(expression: &IdedExpr) -> Result<Self, PatternError> {
        let mut expression = expression.clone();
        let steps = rewrite(&mut expression)?;
        Ok(Self { expression, steps })
    }

    pub fn begin_evaluation(&self) -> Result<(), OverBudget> {
        COPIED_BYTES.set(0);
        budget::spend(self.steps)
    }
}

/// Returns the steps that `expression` costs apart from the size of its values.
fn rewrite(expression: &mut IdedExpr) -> Result<usize, PatternError> {
    let mut steps = STEPS_PER_EXPRESSION;
    match &mut expression.expr {
        Expr::Literal(LiteralValue::String(text)) => steps += text.inner().len() / TEXT_BYTES_PER_STEP,
        Expr::Select(select) => steps += rewrite(&mut select.operand)?,
        Expr::Call(call) => {
            for operand in call.args.iter_mut().chain(call.target.as_deref_mut()) {
                steps += rewrite(operand)?;
            }
            wrap_operands(call)?;
            // An optional holds a copy of its value.
            if [operators::OPT_SELECT, operators::OPT_INDEX].contains(&call.func_name.as_str()) {
                wrap(expression, COPY);
            }
        }
        Expr::List(list) => {
            for element in &mut list.elements {
                steps += rewrite(element)?;
                wrap(element, COPY);
            }
        }
        Expr::Map(map) => {
            for entry in &mut map.entries {
                let EntryExpr::MapEntry(entry) = &mut entry.expr else { continue };
                for part in [&mut entry.key, &mut entry.value] {
                    steps += rewrite(part)?;
                    wrap(part, COPY);
                }
            }
        }
        Expr::Comprehension(each) => {
            let parts =
                [&mut each.iter_range, &mut each.accu_init, &mut each.loop_cond, &mut each.loop_step, &mut each.result];
            for part in parts {
                steps += rewrite(part)?;
            }
            wrap(&mut each.iter_range, READ);
        }
        // No struct type is declared, so a struct fails before its fields are evaluated.
        Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => {}
    }
    Ok(steps)
}

fn wrap_operands(call: &mut CallExpr) -> Result<(), PatternError> {
    use operators::*;

    let has_literal = call.args.iter().any(|operand| matches!(operand.expr, Expr::Literal(_)));
    let mut operands: Vec<&mut IdedExpr> = call.target.as_deref_mut().into_iter().chain(&mut call.args).collect();
    match (call.func_name.trim_start_matches('.'), operands.as_mut_slice()) {
        (LOGICAL_AND | LOGICAL_OR | LOGICAL_NOT | NOT_STRICTLY_FALSE | CONDITIONAL | "type" | "dyn", _) => {}
        // A comparison ends with the shorter of its operands.
        (EQUALS | NOT_EQUALS | LESS | LESS_EQUALS | GREATER | GREATER_EQUALS, _) if has_literal => {}
        (INDEX | OPT_INDEX | OPT_SELECT, [_, key]) => wrap(key, READ),
        (IN, [item, container]) => {
            wrap(item, READ);
            wrap(container, SEARCH);
        }
        ("size", [value]) => wrap(value, MEASURE),
        ("matches", [_, pattern]) => {
            if let Expr::Literal(LiteralValue::String(source)) = &pattern.expr {
                Pattern::compiled(source.inner())?;
            }
            call.args.splice(..0, call.target.take().map(|text| *text));
            call.func_name = MATCHES.to_owned();
        }
        (name, operands) => {
            for operand in operands {
                wrap(operand, if name == ADD { COPY } else { READ });
            }
        }
    }
    Ok(())
}

fn wrap(operand: &mut IdedExpr, function: &str) {
    match &operand.expr {
        // These are charged as they are made. The library also appends in place only to a bare `@result + [..]`.
        Expr::Literal(_) | Expr::List(_) | Expr::Map(_) => {}
        Expr::Ident(name) if name.starts_with('@') => {}
        _ => {
            let args = vec![std::mem::take(operand)];
            operand.expr = Expr::Call(CallExpr { func_name: function.to_owned(), target: None, args });
        }
    }
}

fn read<'b, 'v>(operands: Operands<'b, 'v>) -> Outcome<'b, 'v> {
    pass_on(operands, |value| walk(value, STEPS_PER_VALUE_READ).map(drop))
}

fn copy<'b, 'v>(operands: Operands<'b, 'v>) -> Outcome<'b, 'v> {
    pass_on(operands, |value| {
        COPIED_BYTES.set(COPIED_BYTES.get().saturating_add(walk(value, STEPS_PER_VALUE_COPIED)?));
        if COPIED_BYTES.get() > MAX_COPIED_BYTES {
            return Err(ExecutionError::function_error("when", "it copies too much of the arguments"));
        }
        Ok(())
    })
}

/// A map is looked into by its key, and a list is gone through.
fn search<'b, 'v>(operands: Operands<'b, 'v>) -> Outcome<'b, 'v> {
    pass_on(operands, |value| match value.downcast_ref::<CelList>() {
        Some(_) => walk(value, STEPS_PER_VALUE_READ).map(drop),
        None => Ok(()),
    })
}

/// Only the size of a string takes counting.
fn measure<'b, 'v>(operands: Operands<'b, 'v>) -> Outcome<'b, 'v> {
    pass_on(operands, |value| spend(text_length(value) / TEXT_BYTES_PER_STEP))
}

fn pass_on<'b, 'v>(
    mut operands: Operands<'b, 'v>,
    charge: impl FnOnce(&(dyn Val + 'v)) -> Result<(), ExecutionError>,
) -> Outcome<'b, 'v> {
    let value = operands.pop().ok_or_else(ExecutionError::missing_argument_or_target)?;
    charge(value.as_ref())?;
    Ok(value)
}

fn matches<'b, 'v>(operands: Operands<'b, 'v>) -> Outcome<'b, 'v> {
    let text_at = |position: usize| operands.get(position)?.downcast_ref::<CelString>();
    let (Some(text), Some(source)) = (text_at(0), text_at(1)) else {
        let types = operands.iter().map(|operand| operand.get_type().name().to_owned()).collect();
        return Err(ExecutionError::no_such_overload("matches", types));
    };
    spend(source.inner().len() / TEXT_BYTES_PER_STEP)?;
    match Pattern::compiled(source.inner()).and_then(|pattern| pattern.is_match(text.inner())) {
        Ok(is_match) => Ok(CowVal::owned(CelBool::from(is_match))),
        Err(PatternError::OverBudget(_)) => Err(ExecutionError::Interrupted),
        Err(error) => Err(ExecutionError::function_error("matches", error)),
    }
}

/// Charges for all of `value`, and returns about how many bytes a copy of it takes.
fn walk(value: &dyn Val, steps_per_value: usize) -> Result<usize, ExecutionError> {
    let length = text_length(value);
    spend(steps_per_value + length / TEXT_BYTES_PER_STEP)?;
    let mut bytes = BYTES_PER_VALUE + length;
    if let Some(list) = value.downcast_ref::<CelList>() {
        for item in list.inner() {
            bytes += walk(item.as_ref(), steps_per_value)?;
        }
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        for (key, member) in map.inner() {
            bytes += walk(key.inner(), steps_per_value)? + walk(member.as_ref(), steps_per_value)?;
        }
    } else if let Some(inner) = value.downcast_ref::<CelOptional>().and_then(CelOptional::inner) {
        bytes += walk(inner, steps_per_value)?;
    }
    Ok(bytes)
}

fn text_length(value: &dyn Val) -> usize {
    if let Some(text) = value.downcast_ref::<CelString>() {
        return text.inner().len();
    }
    value.downcast_ref::<CelBytes>().map_or(0, |bytes| bytes.inner().len())
}

/// The error is one that `||` and `exists` do not pass over.
fn spend(steps: usize) -> Result<(), ExecutionError> {
    budget::spend(steps).map_err(|OverBudget| ExecutionError::Interrupted)
}
