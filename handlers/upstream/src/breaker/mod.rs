//! A circuit breaker, which stops the calls that keep failing, and no others.

mod attempt;
mod circuit;
mod circuits;
mod health;

pub use attempt::{Attempt, Input};
pub use circuits::{CircuitBreaker, CircuitOpen};
pub use health::Health;
