//! The admin listener: metrics, and a console that shows everything and grants nothing.

mod api;
mod assets;
mod history;
mod metrics;

use std::sync::Arc;

use api::Query;
use history::History;
use http::header::{
    AUTHORIZATION, CACHE_CONTROL, CONTENT_SECURITY_POLICY, HOST, ORIGIN, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use http::{HeaderValue, Method, Request, StatusCode};
use hyper::body::Incoming;
use metrics::Metrics;

use crate::dispatch::{Exchange, Gateway};
use crate::http::{Door, Response, Service, answer_mcp, names_host, read_body, respond};
use crate::mcp::RpcError;
use crate::snapshot::Snapshot;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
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

impl Admin {
    pub fn new(gateway: Arc<Gateway>, is_loopback: bool) -> Self {
        Self { metrics: Metrics::new(gateway.clone()), history: History::start(&gateway), gateway, is_loopback }
    }

    async fn console(&self, request: Request<Incoming>) -> Result<Response, RpcError> {
        let snapshot = self.gateway.snapshot.load_full();
        let guard = snapshot.settings.console.as_ref();
        // Without a token to prove it, a request must show that it comes from this machine and from no other page.
        let stated = |name| request.headers().get(name).and_then(|value: &HeaderValue| value.to_str().ok());
        let is_own_page =
            stated(ORIGIN).is_none_or(|origin| origin.split_once("://").map(|(_, host)| host) == stated(HOST));
        match (guard, self.is_loopback) {
            (None, false) => {
                return Err(RpcError::http(StatusCode::NOT_FOUND, "Off loopback, the console needs `console.auth`"));
            }
            (None, true) if !(names_host(&request, "") && is_own_page) => {
                return Err(RpcError::http(
                    StatusCode::FORBIDDEN,
                    "The console answers only its own page, on a loopback host",
                ));
            }
            _ => {}
        }
        if !request.uri().path().starts_with("/api/") {
            let (content_type, text) = assets::find(request.uri().path()).ok_or_else(not_found)?;
            return Ok(respond(StatusCode::OK, content_type, text.to_owned()));
        }
        if let Some(guard) = guard {
            let refuse = |why: &str| RpcError::http(StatusCode::UNAUTHORIZED, why).with_challenge("Bearer");
            let token = stated(AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
            guard
                .admit(token.ok_or_else(|| refuse("The console needs a token"))?, &self.gateway.tokens)
                .await
                .map_err(|it| refuse(it.check.fault()))?;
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
            // From here on it is a request like any other, with the token that was given for it and never the console's.
            let headers = request.headers_mut();
            headers.remove(AUTHORIZATION);
            headers.remove(CALLER_AUTHORIZATION).map(|token| headers.insert(AUTHORIZATION, token));
            return Ok(answer_mcp(exchange(id)?, Door::Streamable, request).await);
        }
        let query = match *request.method() {
            Method::GET => Query::of_url(uri.query().unwrap_or_default()),
            Method::POST => serde_json::from_slice(&read_body(request.into_body(), &snapshot.settings.limits).await?)
                .map_err(|error| {
                RpcError::http(StatusCode::BAD_REQUEST, format!("The body is not valid: {error}"))
            })?,
            _ => {
                return Err(RpcError::http(StatusCode::METHOD_NOT_ALLOWED, "This API changes nothing")
                    .with_header(http::header::ALLOW, "GET, POST"));
            }
        };
        let answer = match path[..] {
            ["servers"] => api::servers(snapshot, &query),
            ["servers", id] => api::server(snapshot, id, entry(id)?),
            ["servers", id, "tools"] => api::tools(exchange(id)?, &query).await?,
            ["servers", id, "tool"] => api::tool(exchange(id)?, &query).await?,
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
        Ok(respond(StatusCode::OK, "application/json", answer.to_string()))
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
}
