//! From a path on the admin listener to what answers it.

use std::net::IpAddr;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use http::header::{
    ALLOW, AUTHORIZATION, CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use http::{HeaderValue, Method, Request, StatusCode};
use hyper::body::Incoming;
use percent_encoding::percent_decode_str;

use super::history::History;
use super::metrics::{self, Metrics};
use super::query::Query;
use super::{access, assets, servers, sign_in, tools};
use crate::call::CallContext;
use crate::config::Limits;
use crate::management::{Follower, Management, admit_operator};
use crate::mcp::RpcError;
use crate::state::{Entry, Gateway, Snapshot};
use crate::transport::http::{Endpoint, Response, Service, answer_mcp, read_unreserved, respond};

/// The token of a call that is tried. `Authorization` holds the console's own.
const CALLER_AUTHORIZATION: &str = "toolgate-caller-authorization";

pub struct Admin {
    gateway: Arc<Gateway>,
    is_loopback: bool,
    management: Management,
    metrics: Metrics,
    history: Arc<History>,
}

impl Admin {
    pub fn new(gateway: Arc<Gateway>, follower: Arc<Follower>, address: SocketAddr) -> Self {
        let management = Management { gateway: gateway.clone(), follower };
        let is_loopback = address.ip().is_loopback();
        Self {
            metrics: Metrics::new(gateway.clone()),
            history: History::start(&gateway),
            gateway,
            is_loopback,
            management,
        }
    }

    async fn console(&self, request: Request<Incoming>, peer: IpAddr) -> Result<Response, RpcError> {
        let snapshot = self.gateway.snapshot.load_full();
        let is_api = request.uri().path().starts_with("/api/");
        match &snapshot.settings.console {
            Some(guard) if is_api => {
                admit_operator(&self.gateway, &snapshot, guard, request.headers(), peer).await?;
            }
            // The page itself holds no data, and is what asks for the token.
            Some(_) => {}
            None if self.is_loopback => access::check_local(&request)?,
            None => {
                return Err(RpcError::http(StatusCode::NOT_FOUND, "Off loopback, the console needs `console.auth`"));
            }
        }
        if is_api {
            return self.api(&snapshot, request).await;
        }
        let (content_type, text) = match request.uri().path() {
            sign_in::PATH => ("application/json", sign_in::describe(&snapshot.settings).to_string()),
            path => assets::find(path).map(|(kind, text)| (kind, text.to_owned())).ok_or_else(not_found)?,
        };
        match *request.method() {
            Method::GET | Method::HEAD => Ok(respond(StatusCode::OK, content_type, text)),
            _ => Err(wrong_method("GET, HEAD")),
        }
    }

    async fn api(&self, snapshot: &Snapshot, request: Request<Incoming>) -> Result<Response, RpcError> {
        let uri = request.uri().clone();
        // A server that is down may have any id, since its file's name can be the fault.
        let segments: Vec<_> =
            uri.path().split('/').skip(2).map(|it| percent_decode_str(it).decode_utf8_lossy()).collect();
        let path: Vec<&str> = segments.iter().map(|segment| &**segment).collect();
        if let ["servers", id, "mcp"] = path[..]
            && request.method() == Method::POST
        {
            return self.try_call(snapshot, id, request).await;
        }
        let query = match *request.method() {
            Method::GET => Query::of_url(uri.query().unwrap_or_default())?,
            Method::POST => Query::of_body(&read_unreserved(request.into_body(), &snapshot.settings.limits).await?)?,
            _ => return Err(wrong_method("GET, POST")),
        };
        let json = match path[..] {
            ["servers"] => servers::list(snapshot, &query).to_string(),
            ["servers", id] => servers::details(snapshot, id, entry(snapshot, id)?).to_string(),
            ["servers", id, "tools"] => tools::list(self.context(snapshot, id)?, &query).await?.to_string(),
            ["servers", id, "tool"] => tools::definition(self.context(snapshot, id)?, &query).await?,
            ["servers", id, "explain"] => {
                let origin = entry(snapshot, id)?.origin.clone();
                tools::explain(self.context(snapshot, id)?, origin, query).await?.to_string()
            }
            ["calls"] => {
                let recent = self.gateway.telemetry.recent.as_ref().ok_or_else(not_found)?;
                recent.list(query.server.as_deref(), query.before.map(|id| id as u64), query.limit()).to_string()
            }
            ["history"] => self.history.points(snapshot, query.server.as_deref()).to_string(),
            _ => return Err(not_found()),
        };
        Ok(respond(StatusCode::OK, "application/json", json))
    }

    /// From here on it is a request like any other, with the token that was given for it and never the console's.
    async fn try_call(
        &self,
        snapshot: &Snapshot,
        id: &str,
        mut request: Request<Incoming>,
    ) -> Result<Response, RpcError> {
        // This listener outlasts a drain, which would not wait for a call that starts here.
        if self.gateway.is_draining.load(Ordering::Relaxed) {
            return Err(RpcError::http(StatusCode::SERVICE_UNAVAILABLE, "The gateway is shutting down"));
        }
        let headers = request.headers_mut();
        headers.remove(AUTHORIZATION);
        if let Some(token) = headers.remove(CALLER_AUTHORIZATION) {
            headers.insert(AUTHORIZATION, token);
        }
        Ok(answer_mcp(self.context(snapshot, id)?, Endpoint::Streamable, request).await)
    }

    fn context(&self, snapshot: &Snapshot, id: &str) -> Result<CallContext, RpcError> {
        let Some(server) = &entry(snapshot, id)?.server else {
            return Err(RpcError::http(StatusCode::SERVICE_UNAVAILABLE, "This server is not loaded"));
        };
        Ok(CallContext::new(self.gateway.clone(), snapshot.settings.clone(), server.clone()))
    }
}

impl Service for Admin {
    async fn respond(&self, request: Request<Incoming>, peer: IpAddr) -> Response {
        if request.uri().path() == "/metrics" {
            return respond(StatusCode::OK, metrics::CONTENT_TYPE, self.metrics.scrape().await);
        }
        let mut response = if Management::has_path(request.uri().path()) {
            self.management.respond(request, peer).await.map(Into::into)
        } else {
            self.console(request, peer).await.unwrap_or_else(Response::from)
        };
        let headers =
            [(X_CONTENT_TYPE_OPTIONS, "nosniff"), (REFERRER_POLICY, "no-referrer"), (CACHE_CONTROL, "no-store")];
        response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response.headers_mut().insert(CONTENT_SECURITY_POLICY, sign_in::policy(&self.gateway.snapshot.load().settings));
        response
    }

    fn limits(&self) -> Limits {
        self.gateway.snapshot.load().settings.limits
    }
}

fn entry<'a>(snapshot: &'a Snapshot, id: &str) -> Result<&'a Entry, RpcError> {
    snapshot.servers.get(id).ok_or_else(not_found)
}

fn not_found() -> RpcError {
    RpcError::http(StatusCode::NOT_FOUND, "Not found")
}

fn wrong_method(allowed: &str) -> RpcError {
    RpcError::http(StatusCode::METHOD_NOT_ALLOWED, format!("Use one of {allowed}")).with_header(ALLOW, allowed)
}
