//! From a request's host, origin and path to what answers it.

use std::convert::Infallible;
use std::future::ready;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::Either;
use http::header::{ALLOW, ORIGIN, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, Method, Request, StatusCode};
use hyper::body::Incoming;
use tower::{Layer, ServiceExt, service_fn};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use super::body::{self, Response, respond};
use super::head::{Endpoint, SESSION_ID, names_host};
use super::listener::Service;
use super::{endpoint, forms};
use crate::call::CallContext;
use crate::config::Limits;
use crate::identity::METADATA_PATH;
use crate::login::{self, AuthorizationServer};
use crate::mcp::{Exchange, RpcError};
use crate::pages::{asset, root_path};
use crate::portal;
use crate::registry::{self, is_registry_path};
use crate::state::{Gateway, Server, Snapshot, UrlForm};
use crate::telemetry::Outcome;

pub struct Router {
    gateway: Arc<Gateway>,
    authorization_server: Arc<AuthorizationServer>,
    cors: CorsLayer,
}

enum Route {
    Mcp(CallContext, Endpoint),
    SignIn(login::Route),
    Portal(portal::Route),
    Registry,
    Answered(Response),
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
        Self { authorization_server: AuthorizationServer::new(gateway.clone()), gateway, cors }
    }

    /// Not `async`, nor is [`Router::respond`]: each such layer would copy the request, and all the futures below it.
    fn route(&self, request: Request<Incoming>, peer: IpAddr) -> impl Future<Output = Response> {
        match self.find_route(&self.gateway.snapshot.load(), &request, peer) {
            Ok(Route::Mcp(context, endpoint)) => Either::Left(endpoint::respond(context, endpoint, request)),
            Ok(Route::SignIn(route)) => {
                let answer = move |request| route.respond(&self.authorization_server, request);
                Either::Right(Either::Left(forms::respond(request, peer, self.limits(), answer).boxed()))
            }
            Ok(Route::Portal(route)) => {
                let answer = move |request| route.respond(&self.gateway, request);
                Either::Right(Either::Left(forms::respond(request, peer, self.limits(), answer).boxed()))
            }
            Ok(Route::Registry) => {
                let answer = |request| registry::respond(&self.gateway, request);
                Either::Right(Either::Left(forms::respond(request, peer, self.limits(), answer).boxed()))
            }
            Ok(Route::Answered(response)) => Either::Right(Either::Right(ready(response))),
            Err(error) => Either::Right(Either::Right(ready(self.refuse(request, peer, error)))),
        }
    }

    async fn route_for_browser(&self, request: Request<Incoming>, peer: IpAddr) -> Response {
        let settings = self.gateway.snapshot.load().settings.clone();
        let is_open = login::Route::of(request.uri().path(), &settings).is_some_and(|route| !route.is_page());
        let is_allowed = |origin: &HeaderValue| {
            settings.origins.iter().any(|allowed| allowed.as_bytes().eq_ignore_ascii_case(origin.as_bytes()))
        };
        if !is_open && !request.headers().get_all(ORIGIN).iter().all(is_allowed) {
            let error = RpcError::http(StatusCode::FORBIDDEN, "This origin is not among `allowed_origins`");
            return self.refuse(request, peer, error);
        }
        let inner = service_fn(|request| async { Ok::<_, Infallible>(self.route(request, peer).await) });
        let Ok(response) = self.cors.layer(inner).oneshot(request).await;
        response
    }

    /// A POST to a server that is there was refused for its host or origin, and may be a call to audit.
    fn refuse(&self, request: Request<Incoming>, peer: IpAddr, error: RpcError) -> Response {
        let (head, body) = request.into_parts();
        let snapshot = self.gateway.snapshot.load();
        body::discard(body, &snapshot.settings.limits);
        if head.method == Method::POST
            && let Some(rest) = head.uri.path().strip_prefix("/server/")
            && let Ok((server, ..)) = find_server(&snapshot, rest)
        {
            let exchange =
                Exchange { headers: Some(head.headers), ..Exchange::new(self.context(&snapshot, server, peer)) };
            return endpoint::refuse_stranger(&exchange, Outcome::Forbidden, error);
        }
        error.into()
    }

    fn find_route(&self, snapshot: &Snapshot, request: &Request<Incoming>, peer: IpAddr) -> Result<Route, RpcError> {
        let path = request.uri().path();
        match path {
            "/healthz" => return Ok(Route::Answered(text(StatusCode::OK, "ok"))),
            "/readyz" => return Ok(Route::Answered(self.readiness())),
            _ => {}
        }
        // This keeps a web page from reaching a loopback listener by pointing a name of its own at it.
        if let Some(public_host) = &snapshot.settings.only_host
            && !names_host(request, Some(public_host))
        {
            return Err(RpcError::http(
                StatusCode::FORBIDDEN,
                "This host is neither loopback nor that of `public_url`",
            ));
        }
        if let Some(rest) = path.strip_prefix("/server/") {
            let (server, endpoint, url_form) = find_server(snapshot, rest)?;
            return Ok(Route::Mcp(CallContext { url_form, ..self.context(snapshot, server, peer) }, endpoint));
        }
        if let Some(route) = login::Route::of(path, &snapshot.settings) {
            return Ok(Route::SignIn(route));
        }
        if let Some(route) = portal::Route::of(request.method(), path, &snapshot.settings) {
            return Ok(Route::Portal(route));
        }
        if is_registry_path(path) {
            return Ok(Route::Registry);
        }
        if let Some(asset) = asset(&snapshot.settings, path) {
            return Ok(Route::Answered(asset.map(Into::into)));
        }
        let Some(document) = well_known_document(snapshot, path)? else {
            return Err(not_found("Not found; servers are at /server/<serverId>"));
        };
        match *request.method() {
            Method::GET | Method::HEAD => Ok(Route::Answered(respond(StatusCode::OK, "application/json", document))),
            _ => Err(RpcError::http(StatusCode::METHOD_NOT_ALLOWED, "Use GET").with_header(ALLOW, "GET, HEAD")),
        }
    }

    fn readiness(&self) -> Response {
        if self.gateway.is_draining.load(Ordering::Relaxed) {
            text(StatusCode::SERVICE_UNAVAILABLE, "draining")
        } else if !self.gateway.has_loaded.load(Ordering::Relaxed) {
            text(StatusCode::SERVICE_UNAVAILABLE, "loading")
        } else if !self.gateway.snapshot.load().settings.directory.is_ready() {
            text(StatusCode::SERVICE_UNAVAILABLE, "the database has not been read")
        } else if self.gateway.snapshot.load().lacks_keys() {
            text(StatusCode::SERVICE_UNAVAILABLE, "no issuer's keys")
        } else {
            text(StatusCode::OK, "ready")
        }
    }

    fn context(&self, snapshot: &Snapshot, server: &Arc<Server>, peer: IpAddr) -> CallContext {
        let context = CallContext::new(self.gateway.clone(), snapshot.settings.clone(), server.clone());
        CallContext { address: Some(peer), ..context }
    }
}

impl Service for Router {
    fn respond(&self, request: Request<Incoming>, peer: IpAddr) -> impl Future<Output = Response> + Send {
        // The registry is open to every origin, and says so itself.
        if request.headers().contains_key(ORIGIN) && !is_registry_path(request.uri().path()) {
            Either::Left(Box::pin(self.route_for_browser(request, peer)))
        } else {
            Either::Right(self.route(request, peer))
        }
    }

    fn limits(&self) -> Limits {
        self.gateway.snapshot.load().settings.limits
    }
}

/// `path` is what follows `/server/`.
fn find_server<'a>(snapshot: &'a Snapshot, path: &str) -> Result<(&'a Arc<Server>, Endpoint, UrlForm), RpcError> {
    let (id, rest) = path.split_once('/').unwrap_or((path, ""));
    let entry = snapshot.servers.get(id).ok_or_else(|| not_found("There is no such server"))?;
    let Some(server) = &entry.server else {
        let error =
            RpcError::http(StatusCode::SERVICE_UNAVAILABLE, "This server is not loaded; the gateway's log says why");
        return Err(error.retry_after(Duration::from_secs(5)));
    };
    match rest {
        "" if path.ends_with('/') => Ok((server, Endpoint::Streamable, UrlForm::TrailingSlash)),
        "" => Ok((server, Endpoint::Streamable, UrlForm::Plain)),
        "sse" | "messages" if !server.profile.has_legacy_sse => {
            Err(not_found("HTTP+SSE is off for this server; `legacy_sse` turns it on"))
        }
        "sse" => Ok((server, Endpoint::SseEvents, UrlForm::Sse)),
        "messages" => Ok((server, Endpoint::SseMessages, UrlForm::Sse)),
        _ => Err(not_found("A server's URL is /server/<serverId>, with nothing after it")),
    }
}

/// A server's resource metadata, or the gateway's public keys.
fn well_known_document(snapshot: &Snapshot, path: &str) -> Result<Option<String>, RpcError> {
    if path == "/.well-known/jwks.json" {
        return Ok(snapshot.settings.signing_keys.as_ref().map(|keys| keys.published().to_owned()));
    }
    let Some(rest) =
        path.strip_prefix(METADATA_PATH).and_then(|rest| after_server(root_path(&snapshot.settings), rest))
    else {
        return Ok(None);
    };
    let (server, _, url_form) = find_server(snapshot, rest)?;
    let resource = server.profile.url() + url_form.suffix();
    let guard = server.profile.guard.as_ref().filter(|guard| guard.has_issuers());
    Ok(guard.map(|guard| guard.metadata(&snapshot.settings.public_url, &resource, &server.scopes).to_string()))
}

/// What follows `/server/` in the path of a resource, which may begin with that of `public_url` (RFC 9728 §3.1).
fn after_server<'a>(root: &str, path: &'a str) -> Option<&'a str> {
    path.strip_prefix(&format!("{root}/server/")).or_else(|| path.strip_prefix("/server/"))
}

fn text(status: StatusCode, line: &str) -> Response {
    respond(status, "text/plain", format!("{line}\n"))
}

fn not_found(message: &str) -> RpcError {
    RpcError::http(StatusCode::NOT_FOUND, message)
}
