//! The admin listener: metrics, and a console that shows everything and grants nothing.

mod access;
mod api;
mod assets;
mod history;
mod metrics;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use api::Query;
use history::History;
use http::header::{
    ALLOW, AUTHORIZATION, CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use http::{HeaderValue, Method, Request, StatusCode};
use hyper::body::Incoming;
use metrics::Metrics;

use crate::config::Limits;
use crate::dispatch::Exchange;
use crate::mcp::RpcError;
use crate::state::{Gateway, Snapshot};
use crate::transport::http::{Endpoint, Response, Service, answer_mcp, read_body, respond};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";
/// The token of a call that is tried. `Authorization` holds the console's own.
const CALLER_AUTHORIZATION: &str = "toolgate-caller-authorization";

pub struct Admin {
    gateway: Arc<Gateway>,
    is_loopback: bool,
    metrics: Metrics,
    history: Arc<History>,
}

fn not_found() -> RpcError {
    RpcError::http(StatusCode::NOT_FOUND, "Not found")
}

fn wrong_method(allowed: &str) -> RpcError {
    RpcError::http(StatusCode::METHOD_NOT_ALLOWED, format!("Use one of {allowed}")).with_header(ALLOW, allowed)
}

impl Admin {
    pub fn new(gateway: Arc<Gateway>, is_loopback: bool) -> Self {
        Self { metrics: Metrics::new(gateway.clone()), history: History::start(&gateway), gateway, is_loopback }
    }

    async fn console(&self, request: Request<Incoming>) -> Result<Response, RpcError> {
        let snapshot = self.gateway.snapshot.load_full();
        let guard = snapshot.settings.console.as_ref();
        if guard.is_none() {
            access::check_local(&request, self.is_loopback)?;
        }
        if !request.uri().path().starts_with("/api/") {
            let (content_type, text) = assets::find(request.uri().path()).ok_or_else(not_found)?;
            return match *request.method() {
                Method::GET | Method::HEAD => Ok(respond(StatusCode::OK, content_type, text.to_owned())),
                _ => Err(wrong_method("GET, HEAD")),
            };
        }
        if let Some(guard) = guard {
            access::check_token(request.headers(), guard, &self.gateway.tokens).await?;
        }
        self.api(&snapshot, request).await
    }

    async fn api(&self, snapshot: &Snapshot, mut request: Request<Incoming>) -> Result<Response, RpcError> {
        let (uri, is_post) = (request.uri().clone(), request.method() == Method::POST);
        let path: Vec<&str> = uri.path().split('/').skip(2).collect();
        let entry = |id: &str| snapshot.servers.get(id).ok_or_else(not_found);
        let exchange = |id: &str| {
            let server = entry(id)?
                .server
                .clone()
                .ok_or_else(|| RpcError::http(StatusCode::SERVICE_UNAVAILABLE, "This server is not loaded"))?;
            Ok::<_, RpcError>(Exchange::new(self.gateway.clone(), snapshot.settings.clone(), server, None))
        };
        if let (["servers", id, "mcp"], true) = (&path[..], is_post) {
            // This listener outlasts a drain, which would not wait for a call that starts here.
            if self.gateway.is_draining.load(Ordering::Relaxed) {
                return Err(RpcError::http(StatusCode::SERVICE_UNAVAILABLE, "The gateway is shutting down"));
            }
            // From here on it is a request like any other, with the token that was given for it and never the console's.
            let headers = request.headers_mut();
            headers.remove(AUTHORIZATION);
            headers.remove(CALLER_AUTHORIZATION).map(|token| headers.insert(AUTHORIZATION, token));
            return Ok(answer_mcp(exchange(id)?, Endpoint::Streamable, request).await);
        }
        let query = match *request.method() {
            Method::GET => Query::of_url(uri.query().unwrap_or_default())?,
            Method::POST => serde_json::from_slice(&read_body(request.into_body(), &snapshot.settings.limits).await?)
                .map_err(|error| {
                RpcError::http(StatusCode::BAD_REQUEST, format!("The body is not valid: {error}"))
            })?,
            _ => return Err(wrong_method("GET, POST")),
        };
        let json = |text: String| respond(StatusCode::OK, "application/json", text);
        let answer = match path[..] {
            ["servers"] => api::servers(snapshot, &query),
            ["servers", id] => api::server(snapshot, id, entry(id)?),
            ["servers", id, "tools"] => api::tools(exchange(id)?, &query).await?,
            ["servers", id, "tool"] => return Ok(json(api::tool(exchange(id)?, &query).await?)),
            ["servers", id, "explain"] => api::explain(exchange(id)?, entry(id)?, query).await?,
            ["calls"] => self
                .gateway
                .telemetry
                .recent
                .as_ref()
                .ok_or_else(not_found)?
                .list(query.server.as_deref(), query.limit()),
            ["history"] => self.history.points(query.server.as_deref()),
            _ => return Err(not_found()),
        };
        Ok(json(answer.to_string()))
    }
}

impl Service for Admin {
    async fn respond(&self, request: Request<Incoming>) -> Response {
        if request.uri().path() == "/metrics" {
            return respond(StatusCode::OK, metrics::CONTENT_TYPE, self.metrics.scrape().await);
        }
        let mut response = self.console(request).await.unwrap_or_else(Response::from);
        let headers = [
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (REFERRER_POLICY, "no-referrer"),
            (CACHE_CONTROL, "no-store"),
        ];
        response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }

    fn limits(&self) -> Limits {
        self.gateway.snapshot.load().settings.limits
    }
}
