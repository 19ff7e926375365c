//! One tool call, from its name to its audit record. Every interface calls [`call_tool`], and none of this knows
//! JSON-RPC or HTTP. `pipeline` has the stages in order.

mod admit;
mod app_calls;
pub mod approve;
mod check_result;
mod client;
mod confirm;
mod connect;
mod connect_tool;
mod context;
mod decide;
mod describe;
mod disclosure;
mod error;
mod explain;
pub mod filter;
mod input_required;
mod instructions;
mod offload;
mod overview;
mod pipeline;
mod progress;
mod questions;
mod relayed_task;
mod resolve;
mod run;
pub mod search_mode;
mod search_tools;
mod shown;

pub use admit::{admit, count_against_rate_limits, reserve, reserve_tree};
pub use app_calls::served_name_for_app;
pub use client::{Answering, Client, ToolCall};
pub use confirm::consent;
pub use context::{CallContext, ListsAs, UPSTREAM_LIST_TIMEOUT};
pub use disclosure::Disclosure;
pub use error::{CallError, HeaderMismatch, Unapproved};
pub use explain::{Decision, Explanation, TokenCheck, explain, token_checks};
pub use filter::{Connection, Filtered, Message, OutputSchema, Reply, ToolOutput};
pub use input_required::{MAX_ROUNDS, RequestState, Stage, ask_on_connection, requester_for};
pub use instructions::Instructions;
pub use offload::MAX_SMALL_BYTES;
pub use pipeline::call_tool;
pub use progress::keep_reporting_progress;
pub use questions::{Answers, Questions, accepts_request};
pub use relayed_task::{FilteredReport, RELAYED_TASK_LIFETIME, TaskAnswer, ask_after_task};
pub use shown::show as show_arguments;
