//! The handler, which sends each call of a spec's tools to the API.

use std::sync::Arc;

use http::Method;
use toolgate_core::handler::{Diagnostics, Encoded, Encoder, Reading, ResultCheck, ToolWarning};
use toolgate_core::memory::Reservation;
use toolgate_core::schema::OutlineQuery;
use toolgate_core::settings::{ConfigError, HttpUrl};
use toolgate_core::{Arguments, BoxFuture, Call, Handler, Interruption, Tool, ToolResult, ToolSet};
use toolgate_upstream::reply_headers::WantedHeaders;
use toolgate_upstream::{JobEnd, Outgoing, Upstream};

use crate::redirect::Redirect;
use crate::request::BuildError;
use crate::spec::Spec;
use crate::{findings, job, output, reply, request};

/// This much fits in what every request reserves.
const UNCOUNTED_GROWTH_BYTES: usize = 8 << 10;

pub struct OpenApiHandler {
    spec: Arc<Spec>,
    /// It has no trailing slash. If it is absent, each operation goes to its own first server.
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

    /// The path of the spec's server, if the base URL looks as though it had lost it.
    pub fn path_missing_from_base_url(&self) -> Option<&str> {
        let base_url = self.base_url.as_deref()?;
        self.spec.server_path.as_deref().filter(|path| !base_url.ends_with(path))
    }

    /// The base URL under which the tool's requests go.
    fn base_url(&self, tool: &Tool) -> &str {
        let server = || self.spec.operations.get(tool.index)?.server.as_deref();
        self.base_url.as_deref().or_else(server).unwrap_or_default()
    }

    fn request(&self, call: Call<'_>) -> Result<Outgoing, BuildError> {
        let operation = self.spec.operations.get(call.tool.index).ok_or(BuildError::UnknownTool)?;
        if let Some(base_url) = &self.base_url
            && let Some(server) = findings::known_other_server(&self.spec, operation, base_url)
        {
            return Err(BuildError::OtherServer(server.url.clone()));
        }
        Ok(request::build(operation, &self.spec.routes, self.base_url(call.tool), call)?)
    }

    async fn run(&self, call: Call<'_>, encoded: Option<Encoded>) -> ToolResult {
        let built = match encoded.and_then(|encoded| encoded.downcast().ok()) {
            Some(built) => *built,
            None => self.request(call),
        };
        let request = match built {
            Ok(request) => request,
            Err(error) => return ToolResult::error(error.to_string()),
        };
        // A form or a multipart body can be many times the size of the arguments, for which room was reserved.
        let growth = (request.url.len() + request.body.len()).saturating_sub(call.arguments.size());
        if growth > UNCOUNTED_GROWTH_BYTES
            && let Some(reservation) = Reservation::current()
            && let Err(error) = Box::pin(reservation.grow(growth)).await
        {
            return ToolResult::error(format!("{error}. Nothing was sent."));
        }
        let Some(operation) = self.spec.operations.get(call.tool.index) else {
            return ToolResult::error(BuildError::UnknownTool.to_string());
        };
        let base_url = self.base_url(call.tool);
        let outcome = match call.poll {
            // Boxed, so that a plain call's future stays small.
            Some(poll) => Box::pin(self.upstream.send_and_poll(request, base_url, call, poll)).await,
            None => self.upstream.send(request, base_url, call).await.map(|reply| (reply, JobEnd::Done)),
        };
        let (reply, end) = match outcome {
            Ok(answered) => answered,
            Err(error) => return ToolResult::error(error.to_string()),
        };
        let wanted = WantedHeaders {
            etag: self.spec.uses_etags,
            content_metadata: operation.method == Method::HEAD,
            declared: &operation.declared.headers,
        };
        job::explain(reply::to_result(&reply, Redirect::of(&reply, operation, base_url), wanted), end)
    }
}

impl Handler for OpenApiHandler {
    fn tools(&self) -> Arc<ToolSet> {
        self.spec.tools.clone()
    }

    fn call<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<ToolResult, Interruption>> {
        Box::pin(async move { Ok(self.run(call, None).await) })
    }

    fn reading(&self) -> Reading {
        Reading::InPlace
    }

    fn kind(&self) -> &'static str {
        "openapi"
    }

    fn has_open_circuit(&self) -> bool {
        self.upstream.has_open_circuit()
    }

    fn diagnostics(&self) -> Option<&Arc<Diagnostics>> {
        Some(&self.spec.diagnostics)
    }

    fn tool_warnings(&self, is_served: &dyn Fn(usize) -> bool) -> Vec<ToolWarning> {
        if self.spec.with_findings.is_empty() {
            return Vec::new();
        }
        findings::warnings(&self.spec, is_served, self.base_url.as_deref(), &self.upstream.preset_parameters())
    }

    fn result_check(&self) -> Option<ResultCheck> {
        Some(output::check)
    }

    fn outline_result(&self, tool: &Tool, query: &OutlineQuery<'_>) -> Option<String> {
        self.spec.results.as_ref()?.outline(tool.index, query)
    }

    fn encoder(&self) -> Option<&dyn Encoder> {
        Some(self)
    }

    fn needs_requester(&self) -> bool {
        false
    }

    fn preview(&self, call: Call<'_>) -> Result<String, String> {
        let request = self.request(call).map_err(|error| error.to_string())?;
        self.upstream.describe(request, call).map_err(|error| error.to_string())
    }
}

impl Encoder for OpenApiHandler {
    fn bytes_to_encode(&self, tool: &Tool, arguments: &Arguments) -> usize {
        self.spec.operations.get(tool.index).map_or(0, |operation| request::bytes_to_encode(operation, arguments))
    }

    fn room_to_encode(&self, tool: &Tool, arguments: &Arguments) -> usize {
        self.spec.operations.get(tool.index).map_or(0, |operation| request::room_to_encode(operation, arguments))
    }

    fn encode(&self, call: Call<'_>) -> Encoded {
        Box::new(self.request(call))
    }

    fn send<'a>(&'a self, call: Call<'a>, encoded: Encoded) -> BoxFuture<'a, ToolResult> {
        Box::pin(self.run(call, Some(encoded)))
    }
}
