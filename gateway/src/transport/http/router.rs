//! From a request's host, origin and path to what answers it.

use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::Either;
use http::header::{ALLOW, HOST, ORIGIN, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{Method, Request, StatusCode};
use hyper::body::Incoming;
use tower::{Layer, ServiceExt, service_fn};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use super::endpoint::Endpoint;
use super::sessions::SESSION_ID;
use super::{Response, Service, endpoint, respond};
use crate::config::Limits;
use crate::dispatch::Exchange;
use crate::identity::METADATA_PATH;
use crate::mcp::RpcError;
use crate::state::{Gateway, Server, Settings, Snapshot};
use crate::telemetry::Outcome;

pub struct Router {
    gateway: Arc<Gateway>,
    cors: CorsLayer,
}

enum Route {
    Mcp(Arc<Settings>, Arc<Server>, Endpoint),
    Done(Response),
}

impl Router {
    pub fn new(gateway: Arc<Gateway>) -> Self {
        // An origin is checked against the current snapshot before it gets here.
        let cors = CorsLayer::new()
            .allow_origin(AllowOrigin::mirror_request())
            .allow_methods([Method::GET, Method::POST, Method::DELETE])
            .allow_headers(AllowHeaders::mirror_request())
            .expose_headers([WWW_AUTHENTICATE, RETRY_AFTER, SESSION_ID])
            .max_age(Duration::from_secs(600));
        Self { gateway, cors }
    }

    /// Not `async`, nor is [`Router::respond`]: each such layer would copy the request, and all the futures below it.
    fn route(&self, request: Request<Incoming>) -> impl Future<Output = Response> {
        match self.find(&self.gateway.snapshot.load(), &request) {
            Ok(Route::Mcp(settings, server, endpoint_kind)) => {
                let exchange = Exchange::new(self.gateway.clone(), settings, server, None);
                Either::Left(endpoint::respond(exchange, endpoint_kind, request))
            }
            Ok(Route::Done(response)) => Either::Right(ready(response)),
            Err(error) => Either::Right(ready(self.turn_away(request, error))),
        }
    }

    /// A request to a server that is there is turned away for its host or origin, and may be a call to audit.
    fn turn_away(&self, request: Request<Incoming>, error: RpcError) -> Response {
        let ((head, body), snapshot) = (request.into_parts(), self.gateway.snapshot.load());
        super::body::discard(body, &snapshot.settings.limits);
        let path = head.uri.path().strip_prefix("/server/").filter(|_| head.method == Method::POST);
        let Some((server, _)) = path.and_then(|path| server(&snapshot, path).ok()) else { return error.into() };
        let exchange = Exchange::new(self.gateway.clone(), snapshot.settings.clone(), server.clone(), None);
        endpoint::refuse(&Exchange { headers: Some(head.headers), ..exchange }, Outcome::Forbidden, error)
    }

    fn find(&self, snapshot: &Snapshot, request: &Request<Incoming>) -> Result<Route, RpcError> {
        let text = |status, text: &str| Ok(Route::Done(respond(status, "text/plain", format!("{text}\n"))));
        let path = request.uri().path();
        match path {
            "/healthz" => return text(StatusCode::OK, "ok"),
            "/readyz" if self.gateway.is_draining.load(Ordering::Relaxed) => {
                return text(StatusCode::SERVICE_UNAVAILABLE, "draining");
            }
            "/readyz" if !self.gateway.has_loaded.load(Ordering::Relaxed) => {
                return text(StatusCode::SERVICE_UNAVAILABLE, "loading");
            }
            "/readyz" => return text(StatusCode::OK, "ready"),
            _ => check_host(request, &snapshot.settings)?,
        }
        if let Some(rest) = path.strip_prefix("/server/") {
            let (server, endpoint_kind) = server(snapshot, rest)?;
            return Ok(Route::Mcp(snapshot.settings.clone(), server.clone(), endpoint_kind));
        }
        let document = match path.strip_prefix(METADATA_PATH).and_then(|rest| rest.rsplit_once("/server/")) {
            Some((_, id)) => {
                let profile = &server(snapshot, id)?.0.profile;
                profile.guard.as_ref().map(|guard| guard.metadata(&profile.url()).to_string())
            }
            None if path == "/.well-known/jwks.json" => {
                snapshot.settings.signing_keys.as_ref().map(|keys| keys.published().to_owned())
            }
            None => None,
        };
        let document = document
            .ok_or_else(|| RpcError::http(StatusCode::NOT_FOUND, "Not found; servers are at /server/<serverId>"))?;
        match *request.method() {
            Method::GET | Method::HEAD => Ok(Route::Done(respond(StatusCode::OK, "application/json", document))),
            _ => Err(RpcError::http(StatusCode::METHOD_NOT_ALLOWED, "Use GET").with_header(ALLOW, "GET, HEAD")),
        }
    }

    async fn route_for_browser(&self, request: Request<Incoming>) -> Response {
        let origins = &self.gateway.snapshot.load_full().settings.origins;
        let is_allowed =
            |origin: &http::HeaderValue| origins.iter().any(|it| it.as_bytes().eq_ignore_ascii_case(origin.as_bytes()));
        if !request.headers().get_all(ORIGIN).iter().all(is_allowed) {
            let error = RpcError::http(StatusCode::FORBIDDEN, "This origin is not among `allowed_origins`");
            return self.turn_away(request, error);
        }
        let inner = service_fn(|request| async { Ok::<_, Infallible>(self.route(request).await) });
        let Ok(response) = self.cors.layer(inner).oneshot(request).await;
        response
    }
}

impl Service for Router {
    fn respond(&self, request: Request<Incoming>) -> impl Future<Output = Response> + Send {
        match request.headers().contains_key(ORIGIN) {
            true => Either::Left(Box::pin(self.route_for_browser(request))),
            false => Either::Right(self.route(request)),
        }
    }

    fn limits(&self) -> Limits {
        self.gateway.snapshot.load().settings.limits
    }
}

/// `path` is what follows `/server/`.
fn server<'a>(snapshot: &'a Snapshot, path: &str) -> Result<(&'a Arc<Server>, Endpoint), RpcError> {
    let (id, rest) = path.split_once('/').unwrap_or((path, ""));
    let not_found = |message| RpcError::http(StatusCode::NOT_FOUND, message);
    let entry = snapshot.servers.get(id).ok_or_else(|| not_found("There is no such server"))?;
    let not_loaded = || {
        RpcError::http(StatusCode::SERVICE_UNAVAILABLE, "This server is not loaded; the gateway's log says why")
            .retry_after(5)
    };
    let server = entry.server.as_ref().ok_or_else(not_loaded)?;
    match (rest, server.profile.has_legacy_sse) {
        ("", _) => Ok((server, Endpoint::Streamable)),
        ("sse", true) => Ok((server, Endpoint::Events)),
        ("messages", true) => Ok((server, Endpoint::Messages)),
        ("sse" | "messages", false) => Err(not_found("HTTP+SSE is off for this server; `legacy_sse` turns it on")),
        _ => Err(not_found("A server's URL is /server/<serverId>, with nothing after it")),
    }
}

/// Keeps a web page from reaching a loopback listener by pointing a name of its own at it.
fn check_host(request: &Request<Incoming>, settings: &Settings) -> Result<(), RpcError> {
    match &settings.only_host {
        Some(public) if !names_host(request, public) => {
            Err(RpcError::http(StatusCode::FORBIDDEN, "This host is neither loopback nor that of `public_url`"))
        }
        _ => Ok(()),
    }
}

/// Whether the request is addressed to a loopback host, or to `other`.
pub fn names_host<B>(request: &Request<B>, other: &str) -> bool {
    let stated = request.uri().authority().map(|it| it.as_str()).or_else(|| request.headers().get(HOST)?.to_str().ok());
    let stated = stated.unwrap_or_default();
    let host = stated
        .rsplit_once(':')
        .filter(|(_, port)| port.bytes().all(|it| it.is_ascii_digit()))
        .map_or(stated, |(host, _)| host);
    let is_loopback =
        || host.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback());
    host == "127.0.0.1"
        || host.eq_ignore_ascii_case("localhost")
        || (!other.is_empty() && host.eq_ignore_ascii_case(other))
        || is_loopback()
}
