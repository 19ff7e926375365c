//! The handler, which sends each call to the service.

use std::sync::Arc;

use toolgate_core::handler::{Diagnostics, Reading};
use toolgate_core::settings::HttpUrl;
use toolgate_core::{BoxFuture, Call, Handler, Interruption, ToolResult, ToolSet};
use toolgate_upstream::{Outgoing, Upstream};

use crate::operations::Operations;
use crate::{reply, request};

pub struct GraphQlHandler {
    operations: Arc<Operations>,
    url: Box<str>,
    upstream: Arc<Upstream>,
}

impl GraphQlHandler {
    pub fn new(operations: Arc<Operations>, url: &HttpUrl, upstream: Arc<Upstream>) -> Self {
        Self { operations, url: url.0.as_str().into(), upstream }
    }

    fn request(&self, call: Call<'_>) -> Result<Outgoing, String> {
        let stored = self.operations.requests.get(call.tool.index).ok_or("The source has no such operation.")?;
        let mut body = Vec::with_capacity(stored.start.len() + call.arguments.size() + 1);
        body.extend_from_slice(&stored.start);
        call.arguments.write(&mut body);
        body.push(b'}');
        Ok(request::post(&self.url, body, stored.effect))
    }

    async fn run(&self, call: Call<'_>) -> Result<ToolResult, String> {
        let request = self.request(call)?;
        let effect = request.effect;
        let reply = self.upstream.send(request, &self.url, call).await.map_err(|error| error.to_string())?;
        Ok(reply::to_result(&reply, effect))
    }
}

impl Handler for GraphQlHandler {
    fn tools(&self) -> Arc<ToolSet> {
        self.operations.tools.clone()
    }

    fn call<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<ToolResult, Interruption>> {
        Box::pin(async move { Ok(self.run(call).await.unwrap_or_else(ToolResult::error)) })
    }

    fn preview(&self, call: Call<'_>) -> Result<String, String> {
        self.upstream.describe(self.request(call)?, call).map_err(|error| error.to_string())
    }

    fn reading(&self) -> Reading {
        Reading::InPlace
    }

    fn needs_requester(&self) -> bool {
        false
    }

    fn kind(&self) -> &'static str {
        "graphql"
    }

    fn diagnostics(&self) -> Option<&Arc<Diagnostics>> {
        Some(&self.operations.diagnostics)
    }

    fn has_open_circuit(&self) -> bool {
        self.upstream.has_open_circuit()
    }
}
