//! Authorization: which tools a caller sees, and whether a call runs.
//!
//! Selectors are resolved to sets of tools at load, so a decision costs the same with ten tools as with ten thousand.

mod approval;
mod condition;
mod connecting;
mod coverage;
mod decision;
mod drift;
mod features;
mod rule;
mod rule_name;
mod rule_set;
mod seen_tools;
mod selector;
mod shortfall;
mod top_level;
mod view;

pub use approval::ApprovalRule;
pub use condition::compile_polls;
pub use decision::{Hidden, Permit, Refusal};
pub use features::Feature;
pub use rule_name::{Effect, RuleName, RulePlace};
pub use rule_set::Policy;
pub use seen_tools::{Review, SeenTools};
pub use selector::check_selector;
pub use shortfall::Shortfall;
pub use top_level::TopLevelRules;
pub use view::{Completeness, ResolvedTool, SelectorId, SpecScopes, View};
