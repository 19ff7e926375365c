//! Rust functions as tools.

use std::sync::{Arc, OnceLock};

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::handler::Interruption;
use crate::json::{self, JsonText};
use crate::schema::{Definitions, Schema};
use crate::{BoxFuture, Call, Caller, Handler, Requester, Tool, ToolResult, ToolSet};

type Function = Box<dyn Fn(&[u8], Context) -> Result<BoxFuture<'static, ToolResult>, String> + Send + Sync>;

/// A set of typed async functions. Their schemas come from their types.
#[derive(Default)]
pub struct Module {
    tools: Vec<Tool>,
    functions: Vec<Function>,
    set: OnceLock<Arc<ToolSet>>,
}

/// What a function knows of its call.
#[derive(Clone)]
pub struct Context {
    server: String,
    requester: Requester,
}

impl Context {
    /// The id of the server that was called. One module may serve many.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// `None` on an anonymous server.
    pub fn caller(&self) -> Option<&Caller> {
        self.requester.caller.as_deref()
    }

    /// Tells the client how far the work is, if it asked. `done` must grow from one report to the next.
    pub async fn progress(&self, done: f64, total: Option<f64>) {
        let figures = [("progress", Some(done)), ("total", total)];
        self.requester
            .progress(figures.into_iter().filter_map(|(key, figure)| Some((key.to_owned(), json!(figure?)))).collect())
            .await;
    }
}

impl Module {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a tool that may change things. `A` is a struct of its arguments, and the model reads its error.
    pub fn tool<A, R, E, F>(
        mut self,
        name: &str,
        description: &str,
        function: impl Fn(A, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: Serialize + JsonSchema,
        E: std::fmt::Display,
        F: Future<Output = Result<R, E>> + Send + 'static,
    {
        let (mut input, input_definitions) = schema_of::<A>(SchemaSettings::draft2020_12().for_deserialize());
        let is_composed = ["allOf", "anyOf", "oneOf"].iter().any(|keyword| input.contains_key(*keyword));
        input.insert("type".into(), "object".into());
        if !is_composed {
            input.entry("additionalProperties").or_insert(false.into());
        }
        let mut tool = Tool::new(name, description, &input.into());
        tool.input.refer_to(&input_definitions);
        let (output, output_definitions) = schema_of::<R>(SchemaSettings::draft2020_12().for_serialize());
        if !output.is_empty() {
            tool.output.insert(Schema::verbatim(&output.into())).refer_to(&output_definitions);
        }
        self.tools.push(tool);
        self.functions.push(Box::new(move |arguments, context| {
            let running = function(serde_json::from_slice(arguments).map_err(|error| error.to_string())?, context);
            Ok(Box::pin(async move {
                let written = running.await.map_err(|error| error.to_string());
                let written = written.and_then(|value| serde_json::to_vec(&value).map_err(|error| error.to_string()));
                let json = written.and_then(|text| {
                    JsonText::check(&text.into()).ok_or_else(|| "The result nests too deeply.".into())
                });
                json.map_or_else(ToolResult::error, ToolResult::json)
            }))
        }));
        self
    }

    /// Marks the tool that was added last as one that changes nothing.
    pub fn read_only(mut self) -> Self {
        if let Some(tool) = self.tools.last_mut() {
            tool.annotations
                .extend([("readOnlyHint".to_owned(), true.into()), ("destructiveHint".to_owned(), false.into())]);
        }
        self
    }
}

fn schema_of<T: JsonSchema>(settings: SchemaSettings) -> (Map<String, Value>, Arc<Definitions>) {
    let mut generator = settings.into_generator();
    let mut root = T::json_schema(&mut generator).as_object().cloned().unwrap_or_default();
    root.shift_remove("title");
    let schemas =
        json::members(&generator.take_definitions(true).into()).map(|(name, it)| (name.clone(), it.clone())).collect();
    (root, Arc::new(Definitions { schemas, ..Definitions::default() }))
}

impl Handler for Module {
    fn tools(&self) -> Arc<ToolSet> {
        self.set.get_or_init(|| Arc::new(ToolSet::new(self.tools.clone()))).clone()
    }

    fn call<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<ToolResult, Interruption>> {
        Box::pin(async move {
            let mut arguments = Vec::new();
            call.arguments.write(&mut arguments);
            let context = Context { server: call.server.to_owned(), requester: call.requester.clone() };
            let function = self.functions.get(call.tool.index).ok_or_else(|| "there is no such function".to_owned());
            Ok(match function.and_then(|function| function(&arguments, context)) {
                Ok(running) => running.await,
                Err(why) => ToolResult::error(format!("The arguments are not valid: {why}")),
            })
        })
    }
}

/// Any handler from outside the gateway, kept from hanging a call or taking its connection down.
pub struct Guarded {
    pub handler: Arc<dyn Handler>,
    pub timeout: crate::settings::Period,
}

impl Handler for Guarded {
    fn tools(&self) -> Arc<ToolSet> {
        self.handler.tools()
    }

    fn call<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<ToolResult, Interruption>> {
        use futures_util::FutureExt;
        Box::pin(async move {
            let running = std::panic::AssertUnwindSafe(async { self.handler.call(call).await }).catch_unwind();
            let failure = match tokio::time::timeout(self.timeout.0, running).await {
                Ok(Ok(outcome)) => return outcome,
                Ok(Err(_)) => "failed unexpectedly".to_owned(),
                Err(_) => format!("did not finish within {}", self.timeout),
            };
            tracing::warn!(server = call.server, tool = call.name, "the tool {failure}");
            Ok(ToolResult::error(format!("The tool {failure}. Its outcome is unknown.")))
        })
    }

    fn preview(&self, call: Call<'_>) -> Result<String, String> {
        self.handler.preview(call)
    }

    fn needs_requester(&self) -> bool {
        self.handler.needs_requester()
    }
}
