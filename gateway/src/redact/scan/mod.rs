//! Finding and masking values. All of it spends the thread's budget of steps, and once that is spent its result is
//! unfinished and must be discarded.

mod digits;
mod email;
mod encodings;
mod expression;
mod fields;
mod json;
mod matcher;
mod scanner;
mod secret;
mod tokens;

pub use expression::Expression;
pub use fields::Fields;
pub use matcher::Matcher;
pub use scanner::{NotJson, Scanner};
pub use tokens::MASK;
