//! Typed async functions as tools.

use std::fmt::Display;
use std::sync::{Arc, OnceLock};

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use toolgate_core::json::JsonText;
use toolgate_core::{BoxFuture, Call, Handler, Interruption, Tool, ToolResult, ToolSet};

use crate::context::Context;
use crate::schemas::{TypeSchema, define_tool};

/// A function with its types erased. It takes its arguments as JSON text, and fails if they are not of its type.
type ErasedFunction = Box<dyn Fn(&[u8], Context) -> serde_json::Result<BoxFuture<'static, ToolResult>> + Send + Sync>;

/// A set of typed async functions. Their schemas come from their types.
#[derive(Default)]
pub struct Module {
    tools: Vec<Tool>,
    /// These are in the order of `tools`.
    functions: Vec<ErasedFunction>,
    tool_set: OnceLock<Arc<ToolSet>>,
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
        E: Display,
        F: Future<Output = Result<R, E>> + Send + 'static,
    {
        let arguments_schema = TypeSchema::of_arguments::<A>();
        let takes_no_arguments = arguments_schema.is_unit();
        self.tools.push(define_tool(name, description, arguments_schema, TypeSchema::of_result::<R>()));
        self.functions.push(Box::new(move |arguments, context| {
            // A call without arguments has `{}`, but serde reads `()` only from null.
            let arguments = if takes_no_arguments { b"null" } else { arguments };
            let running = function(serde_json::from_slice(arguments)?, context);
            Ok(Box::pin(async move { to_tool_result(running.await) }))
        }));
        self
    }

    /// Marks the tool that was added last as one that changes nothing.
    pub fn read_only(mut self) -> Self {
        if let Some(tool) = self.tools.last_mut() {
            tool.annotations.insert("readOnlyHint".to_owned(), true.into());
            tool.annotations.insert("destructiveHint".to_owned(), false.into());
        }
        self
    }

    async fn run(&self, call: Call<'_>) -> ToolResult {
        let Some(function) = self.functions.get(call.tool.index) else {
            return invalid_arguments("there is no such function");
        };
        let mut arguments = Vec::new();
        call.arguments.write(&mut arguments);
        // The context holds this weakly, so it stops reaching the client when the call ends.
        let requester = Arc::new(call.requester.clone());
        match function(&arguments, Context::new(call.server, &requester)) {
            Ok(running) => running.await,
            Err(error) => invalid_arguments(error),
        }
    }
}

impl Handler for Module {
    fn tools(&self) -> Arc<ToolSet> {
        self.tool_set.get_or_init(|| Arc::new(ToolSet::new(self.tools.clone()))).clone()
    }

    fn call<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<ToolResult, Interruption>> {
        Box::pin(async move { Ok(self.run(call).await) })
    }
}

fn invalid_arguments(error: impl Display) -> ToolResult {
    ToolResult::error(format!("The arguments are not valid: {error}"))
}

fn to_tool_result(returned: Result<impl Serialize, impl Display>) -> ToolResult {
    let value = match returned {
        Ok(value) => value,
        Err(error) => return ToolResult::error(error.to_string()),
    };
    let text = match serde_json::to_vec(&value) {
        Ok(text) => text,
        Err(error) => return ToolResult::error(error.to_string()),
    };
    // Serde writes well-formed JSON, so only its depth can fail the check.
    match JsonText::check(&text.into()) {
        Some(json) => ToolResult::json(json),
        None => ToolResult::error("The result nests too deeply."),
    }
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;
    use serde::Deserialize;
    use serde_json::Value;
    use toolgate_core::requester::ClientChannel;
    use toolgate_core::settings::Period;
    use toolgate_core::{Arguments, Content, Requester};

    use super::*;
    use crate::guarded::Guarded;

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
        let tools = guarded.tools();
        let arguments = Arguments::parse(&"{}".into(), 8).unwrap();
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
        let reports = Arc::new(Reports::default());
        let kept = Arc::new(Mutex::new(None));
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
        assert_eq!(module.tools[0].parameters.iter().map(|parameter| &*parameter.argument).collect::<Vec<_>>(), ["a"]);
    }
}
