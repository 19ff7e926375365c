//! Reading arguments as they were meant, where their schema rejects them as they are.

mod changes;
mod leniency;
mod planner;
mod scalar;
mod shape;

pub use leniency::{Conversions, Leniency};

use super::validator::Validator;
use crate::{Arguments, budget};

/// JSON in a string may itself need converting, and so may JSON in a string in that.
const MAX_ROUNDS: usize = 4;
/// A round's share of the budget. It leaves enough to say what is wrong with arguments that take more.
const FREE_STEPS: usize = 20_000_000;
const STEPS_PER_BYTE: usize = 100;
const MAX_STEPS: usize = 150_000_000;
/// Quotes and defaults may add this much to the arguments, and half their own size.
const FREE_GROWTH_BYTES: usize = 256 << 10;

/// Converts what the schema rejects in `arguments`, and returns whether they are valid then.
///
/// Valid arguments are not changed, and cost only their validation. Others are converted as far as they can be, so
/// that what is still wrong with them is what the caller has to correct.
pub fn read_as_meant(validator: &Validator, arguments: &mut Arguments, conversions: Conversions) -> bool {
    if validator.is_valid(arguments.root()) {
        return true;
    }
    let root = validator.root();
    let max_size = FREE_GROWTH_BYTES + arguments.size() + arguments.size() / 2;
    let steps = arguments.size().saturating_mul(STEPS_PER_BYTE).saturating_add(FREE_STEPS).min(MAX_STEPS);
    for _ in 0..MAX_ROUNDS {
        let convert = || {
            let changes = changes::Changes::new(arguments.document(), max_size);
            planner::plan(validator.whole(&root), validator.draft(), conversions, changes).apply()
        };
        let Ok(Some(converted)) = budget::within(steps, convert) else { return false };
        *arguments = Arguments::new(converted);
        if validator.is_valid(arguments.root()) {
            return true;
        }
    }
    false
}
