//! Tools from an OpenAPI document.
//!
//! `spec` reads documents of every version into operations, once. `schema` turns their schemas into JSON Schema
//! 2020-12. For each call, `request` builds what is sent, and `reply` turns the answer into a result.

mod operation;
mod reply;
mod request;
mod schema;
mod spec;

use std::sync::Arc;

pub use spec::{Fetch, Lowering, Outputs, Spec, display_name};
use toolgate_core::settings::{ConfigError, HttpUrl};
use toolgate_core::{BoxFuture, Call, Handler, Interruption, Tool, ToolResult, ToolSet};
use toolgate_upstream::{Outgoing, Upstream};

pub struct OpenApiHandler {
    spec: Arc<Spec>,
    /// Without a trailing slash. If absent, each operation goes to its own first server.
    base_url: Option<String>,
    upstream: Arc<Upstream>,
}

impl OpenApiHandler {
    pub fn new(spec: Arc<Spec>, base_url: Option<&HttpUrl>, upstream: Arc<Upstream>) -> Result<Self, ConfigError> {
        if base_url.is_some_and(|url| url.0.query().is_some() || url.0.fragment().is_some()) {
            return Err(ConfigError::new("a base URL has no query and no fragment").at("base_url"));
        }
        if base_url.is_none() && spec.operations.iter().any(|operation| operation.server.is_none()) {
            return Err(ConfigError::new(
                "the spec names no server by a whole URL; say where the API is with `base_url`",
            ));
        }
        Ok(Self { spec, base_url: base_url.map(|url| url.trimmed().to_owned()), upstream })
    }

    /// A warning, if the base URL looks as though it had lost the path of the spec's server.
    pub fn base_url_warning(&self) -> Option<String> {
        let (base_url, path) = (self.base_url.as_ref()?, self.spec.server_path.as_ref()?);
        let warning = || format!("`base_url` lacks `{path}`, the path of the spec's server; it is not added for you");
        (!base_url.ends_with(path.as_str())).then(warning)
    }

    fn request(&self, call: Call<'_>) -> Result<Outgoing, String> {
        let operation = self.spec.operations.get(call.tool.index).ok_or("This tool is not in the spec.")?;
        let base_url = self.base_url.as_deref().or(operation.server.as_deref()).unwrap_or_default();
        request::build(operation, &self.spec.routes, base_url, call)
            .map_err(|fault| format!("The arguments are not valid, so nothing was sent:\n- {fault}"))
    }

    async fn run(&self, call: Call<'_>) -> Result<ToolResult, String> {
        let reply = self.upstream.send(self.request(call)?, call).await?;
        let is_head = call.tool.endpoint.as_ref().is_some_and(|endpoint| endpoint.method == http::Method::HEAD);
        let result = reply::to_result(&reply, reply::Wanted { etag: self.spec.uses_etags, description: is_head });
        Ok(conform(result, call.tool))
    }
}

impl Handler for OpenApiHandler {
    fn tools(&self) -> Arc<ToolSet> {
        self.spec.tools.clone()
    }

    fn call<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<ToolResult, Interruption>> {
        Box::pin(async move { Ok(self.run(call).await.unwrap_or_else(ToolResult::error)) })
    }

    fn kind(&self) -> &'static str {
        "openapi"
    }

    fn diagnostics(&self) -> Option<&Arc<toolgate_core::handler::Diagnostics>> {
        Some(&self.spec.diagnostics)
    }

    fn needs_requester(&self) -> bool {
        false
    }

    fn preview(&self, call: Call<'_>) -> Result<String, String> {
        self.upstream.describe(self.request(call)?, call)
    }
}

/// With an `outputSchema`, a client throws on a success that does not fit it. Only an error is free to differ.
fn conform(mut result: ToolResult, tool: &Tool) -> ToolResult {
    let Some(schema) = tool.output.as_ref().filter(|_| !result.is_error) else { return result };
    let is_empty = result.structured.is_none() && result.upstream_status == Some(204);
    let structured = result.structured.take().or_else(|| is_empty.then(|| (&serde_json::json!({})).into()));
    let faults = match structured.as_ref().map(|json| serde_json::from_str(json.as_str())) {
        Some(Ok(value)) => schema.faults_in(&value),
        _ => Some("- it is not JSON".to_owned()),
    };
    match faults {
        None => result.structured = structured,
        Some(faults) => {
            result.is_error = true;
            result.content.push(toolgate_core::Content::Text(format!(
                "The call itself succeeded, so do not repeat it. Its reply, above, does not fit the output schema:\n{faults}"
            )));
        }
    }
    result
}
