//! Rust functions as tools.

use std::sync::{Arc, OnceLock, Weak};

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Number, Value};
use toolgate_core::handler::Interruption;
use toolgate_core::json::JsonText;
use toolgate_core::schema::{Definitions, Schema};
use toolgate_core::{BoxFuture, Call, Caller, Handler, Requester, Tool, ToolResult, ToolSet, json};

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
    caller: Option<Arc<Caller>>,
    /// Gone with the call, so that a context which is kept neither holds a stream open nor reports after the result.
    requester: Weak<Requester>,
}

impl Context {
    /// The id of the server that was called. One module may serve many.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// `None` on an anonymous server.
    pub fn caller(&self) -> Option<&Caller> {
        self.caller.as_deref()
    }

    /// Tells the client how far the work is, if it asked. A report is dropped unless `done` has grown since the last.
    pub async fn progress(&self, done: f64, total: Option<f64>) {
        let Some(requester) = self.requester.upgrade() else { return };
        let figures = [("progress", Some(done)), ("total", total)];
        let given = figures.into_iter().filter_map(|(key, it)| Some((key.to_owned(), Number::from_f64(it?)?.into())));
        requester.progress(given.collect()).await;
    }
}

impl Module {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a tool that may change things. `A` is a struct of its arguments, or `()`, and the model reads its error.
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
        let (takes_anything, takes_nothing) = (input.is_empty(), input.get("type").is_some_and(|kind| kind == "null"));
        input.insert("type".into(), "object".into());
        if !is_composed && !takes_anything {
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
            let arguments = if takes_nothing { b"null" } else { arguments };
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
    // A newtype is only a reference to what it wraps.
    let wrapped = root.get("$ref").and_then(Value::as_str).and_then(|to| to.strip_prefix("#/$defs/"));
    if let Some(wrapped) = wrapped.and_then(|name| generator.definitions().get(name)?.as_object()) {
        root = wrapped.clone();
    }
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
            let requester = Arc::new(call.requester.clone());
            let (server, caller) = (call.server.to_owned(), call.requester.caller.clone());
            let context = Context { server, caller, requester: Arc::downgrade(&requester) };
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
    pub timeout: toolgate_core::settings::Period,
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

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;
    use serde::Deserialize;
    use toolgate_core::requester::ClientChannel;
    use toolgate_core::settings::Period;
    use toolgate_core::{Arguments, Content};

    use super::*;

    #[derive(Default)]
    struct Reports(Mutex<Vec<Value>>);

    impl ClientChannel for Reports {
        fn notify<'a>(&'a self, _: &'a str, params: Value) -> BoxFuture<'a, ()> {
            Box::pin(async move { self.0.lock().push(params["progress"].clone()) })
        }

        fn can_be_asked(&self) -> bool {
            false
        }

        fn ask<'a>(&'a self, _: &'a str, _: Value) -> BoxFuture<'a, Result<Value, Value>> {
            Box::pin(async { Err(Value::Null) })
        }
    }

    /// Calls the module's first tool without arguments, as the gateway would.
    async fn call(module: Module, requester: &Requester) -> ToolResult {
        let guarded = Guarded { handler: Arc::new(module), timeout: Period::seconds(30) };
        let (tools, arguments) = (guarded.tools(), Arguments::parse(&"{}".into(), 8).unwrap());
        let call = Call { requester, ..Call::plain(&tools.tools()[0], &arguments) };
        guarded.call(call).await.unwrap()
    }

    #[tokio::test]
    async fn a_panic_is_an_error_result_that_does_not_repeat_its_message() {
        async fn broken((): (), _: Context) -> Result<(), String> {
            panic!("a secret")
        }
        let result = call(Module::new().tool("t", "Breaks.", broken), Requester::nobody()).await;
        let said = "The tool failed unexpectedly. Its outcome is unknown.";
        assert!(result.is_error && matches!(&result.content[..], [Content::Text(text)] if text == said), "{result:?}");
    }

    #[tokio::test]
    async fn progress_only_grows_and_ends_with_the_call() {
        let (reports, kept) = (Arc::new(Reports::default()), Arc::new(Mutex::new(None)));
        let keeper = kept.clone();
        let module = Module::new().tool("t", "Reports.", move |(): (), context: Context| {
            *keeper.lock() = Some(context.clone());
            async move {
                for done in [0.0, 2.0, 2.0, 1.0, f64::NAN, 3.0] {
                    context.progress(done, None).await;
                }
                Ok::<_, String>(())
            }
        });
        let requester =
            Requester { progress_token: Some(1.into()), peer: Some(reports.clone()), ..Requester::default() };
        assert!(!call(module, &requester).await.is_error);
        let context = kept.lock().take().unwrap();
        context.progress(4.0, None).await;
        assert_eq!(*reports.0.lock(), [0.0, 2.0, 3.0]);
    }

    #[test]
    fn a_newtype_has_the_arguments_of_what_it_wraps() {
        #[derive(Serialize, Deserialize, JsonSchema)]
        struct Inner {
            a: i64,
        }
        #[derive(Serialize, Deserialize, JsonSchema)]
        struct Outer(Inner);
        let module = Module::new().tool("t", "Echoes.", async |given: Outer, _| Ok::<_, String>(given));
        assert_eq!(module.tools[0].parameters.iter().map(|it| &*it.argument).collect::<Vec<_>>(), ["a"]);
    }
}
