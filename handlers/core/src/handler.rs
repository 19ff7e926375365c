//! The one trait between the gateway and whatever runs its tools.

use std::any::Any;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;

use crate::lists::{ListError, PromptsAndResources, Subscription};
use crate::reserved::Reserved;
use crate::schema::OutlineQuery;
use crate::settings::Period;
use crate::tasks::Tasks;
pub use crate::tool::Diagnostics;
use crate::{Arguments, Caller, Interruption, Requester, Tool, ToolResult, ToolSet, TraceContext};

/// A source of tools. The gateway authenticates, authorizes, validates, limits and audits around it.
///
/// A handler that a program registers is served through the first four methods. The rest are for the kinds of source
/// that are built into toolgate.
pub trait Handler: Send + Sync + 'static {
    /// The tools as the source has them, before prefixes, selectors and overrides. Return the same set each time.
    fn tools(&self) -> Arc<ToolSet>;

    /// Runs one call. Dropping the future cancels it. A failure that the model should see is an error result.
    fn call<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<ToolResult, Interruption>>;

    /// What [`Handler::call`] would send, with secrets masked, or why it would refuse. Sends nothing.
    fn preview(&self, call: Call<'_>) -> Result<String, String> {
        Ok(format!("{} {}", call.tool.id, call.arguments.as_value()))
    }

    /// How calls read their arguments.
    fn reading(&self) -> Reading {
        Reading::AsTree
    }

    /// Whether calls use [`Call::requester`]. Without it they are cheaper.
    fn needs_requester(&self) -> bool {
        true
    }

    /// The kind of source, as the console names it.
    fn kind(&self) -> &'static str {
        "module"
    }

    fn tool_listing(&self) -> ToolListing {
        ToolListing::Fixed
    }

    /// The tools that were last listed for `caller`, without waiting. `None` until there has been a listing.
    fn tools_for(&self, _caller: Option<&Arc<Caller>>) -> Option<Arc<ToolSet>> {
        Some(self.tools())
    }

    /// What [`Handler::tools_for`] gives a person who has yet to connect their account, where its tools depend on that.
    fn tools_for_connecting(&self) -> Option<Arc<ToolSet>> {
        None
    }

    /// Brings [`Handler::tools_for`] up to date, unless its tools are no older than `max_age`.
    fn refresh_tools<'a>(
        &'a self,
        _caller: Option<&'a Arc<Caller>>,
        _max_age: Duration,
    ) -> BoxFuture<'a, Result<(), ListError>> {
        Box::pin(async { Ok(()) })
    }

    /// Handlers that were built from one document return the same value, so that it is reported once.
    fn diagnostics(&self) -> Option<&Arc<Diagnostics>> {
        None
    }

    /// Whether calls are being refused, to every caller, because the source keeps failing.
    fn has_open_circuit(&self) -> bool {
        false
    }

    /// Why some of the served tools cannot work. Each is given by its [`Tool::index`].
    fn tool_warnings(&self, _is_served: &dyn Fn(usize) -> bool) -> Vec<ToolWarning> {
        Vec::new()
    }

    /// What the gateway applies to each result of a tool that has an output schema. It may be run again, and on
    /// another thread.
    fn result_check(&self) -> Option<ResultCheck> {
        None
    }

    /// The fields of the results of `tool`, which is as the handler gave it. This may take a while.
    fn outline_result(&self, tool: &Tool, query: &OutlineQuery<'_>) -> Option<String> {
        query.of_schema(tool.output.as_ref()?)
    }

    fn encoder(&self) -> Option<&dyn Encoder> {
        None
    }

    fn tasks(&self) -> Option<&dyn Tasks> {
        None
    }

    fn prompts_and_resources(&self) -> Option<&dyn PromptsAndResources> {
        None
    }

    /// Listens for changes to the source's lists and to the resources `uris`. `None` if it never tells of any.
    fn subscribe<'a>(
        &'a self,
        _caller: Option<&'a Arc<Caller>>,
        _uris: Vec<String>,
    ) -> BoxFuture<'a, Option<Box<dyn Subscription>>> {
        Box::pin(async { None })
    }
}

/// [`Handler::call`] in steps, for arguments that take much work to encode. The gateway takes the synchronous steps on
/// another thread.
pub trait Encoder: Send + Sync {
    /// The bytes of the arguments that are written anew, and not passed on as they are. This must be quick to tell.
    fn bytes_to_encode(&self, tool: &Tool, arguments: &Arguments) -> usize;

    /// The memory that encoding takes at most, beyond a few copies of the arguments.
    fn room_to_encode(&self, tool: &Tool, arguments: &Arguments) -> usize;

    fn encode(&self, call: Call<'_>) -> Encoded;

    fn send<'a>(&'a self, call: Call<'a>, encoded: Encoded) -> BoxFuture<'a, ToolResult>;
}

/// Only the [`Encoder`] that made it can read it.
pub type Encoded = Box<dyn Any + Send + Sync>;

/// How a handler reads the arguments of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// It may use [`Arguments::as_value`], so the gateway refuses arguments of which the tree would be too large.
    AsTree,
    /// It passes their text on, and limits any tree that it builds.
    InPlace,
}

/// How a handler's tools can differ from one request to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolListing {
    /// Always the same.
    Fixed,
    /// They can change while they are served, for all callers alike.
    Changing,
    /// Each caller has tools of their own, so none are known at load.
    PerCaller,
}

/// Gives what the caller gets in place of a result.
pub type ResultCheck = fn(ToolResult, &Tool) -> ToolResult;

/// Why a tool is listed and yet cannot work.
#[derive(Debug)]
pub struct ToolWarning {
    /// Its [`Tool::index`].
    pub index: usize,
    /// It follows the names of the tools that share it.
    pub message: String,
}

/// A call that has passed every check.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub server: &'a str,
    /// The name that the caller used.
    pub name: &'a str,
    /// [`Tool::id`] and [`Tool::index`] are as the handler gave them.
    pub tool: &'a Tool,
    /// Valid, with bound and fixed values filled in.
    pub arguments: &'a Arguments,
    /// Absent on an anonymous server.
    pub caller: Option<&'a Caller>,
    pub trace: Option<&'a TraceContext>,
    /// Names that only the gateway may put on the wire.
    pub reserved: &'a Reserved,
    pub requester: &'a Requester,
    /// The tool's own, which takes the place of its source's.
    pub timeout: Option<Period>,
    /// Present if a job that the call starts is to be followed to its end.
    pub poll: Option<&'a Poll<'a>>,
}

/// How to follow a job.
pub struct Poll<'a> {
    /// The time between two polls, unless the API names one.
    pub every: Duration,
    pub until: Option<&'a dyn JobCondition>,
}

pub trait JobCondition: Send + Sync {
    /// Whether the job has ended, by the body of a poll's reply. An error says why that cannot be told.
    fn holds(&self, body: Bytes) -> BoxFuture<'_, Result<bool, String>>;
}

impl<'a> Call<'a> {
    /// A call by an anonymous caller, to a source that reserves no names, for trying a handler without a gateway.
    pub fn plain(tool: &'a Tool, arguments: &'a Arguments) -> Self {
        static NONE: LazyLock<Reserved> = LazyLock::new(Reserved::default);
        Self {
            server: "test",
            name: &tool.name,
            tool,
            arguments,
            caller: None,
            trace: None,
            reserved: &NONE,
            requester: Requester::nobody(),
            timeout: None,
            poll: None,
        }
    }
}
