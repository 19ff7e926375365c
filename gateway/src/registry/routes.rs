//! From a path to its answer, which anyone at any origin may read.

use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN, ALLOW, RETRY_AFTER,
};
use http::{HeaderValue, Method, StatusCode};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::listing::{Listed, Query, server_list};
use crate::limits::POOL_STEPS;
use crate::pages::{Params, Reply, Request, json_reply};
use crate::state::{Gateway, Snapshot};

const SERVERS_PATH: &str = "/v0.1/servers";
const METHODS: HeaderValue = HeaderValue::from_static("GET, HEAD, OPTIONS");

pub fn is_registry_path(path: &str) -> bool {
    path.strip_prefix(SERVERS_PATH).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

pub async fn respond(gateway: &Gateway, request: Request) -> Reply {
    let path = request.uri().path().strip_prefix(SERVERS_PATH).unwrap_or_default().trim_matches('/');
    let mut reply = match *request.method() {
        Method::GET | Method::HEAD if path.is_empty() => list(gateway, &request).await,
        Method::GET | Method::HEAD => match versions(&gateway.snapshot.load(), path) {
            Some(found) => json_reply(StatusCode::OK, &found),
            None => error(StatusCode::NOT_FOUND, "The registry has no such server or version"),
        },
        Method::OPTIONS => json_reply(StatusCode::OK, &json!({})),
        _ => error(StatusCode::METHOD_NOT_ALLOWED, "This registry is read-only"),
    };
    reply.headers_mut().extend([
        (ALLOW, METHODS),
        (ACCESS_CONTROL_ALLOW_METHODS, METHODS),
        (ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*")),
        // The wildcard does not cover `Authorization`.
        (ACCESS_CONTROL_ALLOW_HEADERS, HeaderValue::from_static("Authorization, Content-Type, *")),
    ]);
    reply
}

async fn list(gateway: &Gateway, request: &Request) -> Reply {
    let query = match Params::of(request).map_err(|error| error.to_string()).and_then(|params| Query::new(&params)) {
        Ok(query) => query,
        Err(message) => return error(StatusCode::BAD_REQUEST, &message),
    };
    let snapshot = gateway.snapshot.load_full();
    let work = move || json_reply(StatusCode::OK, &query.run(&snapshot));
    // No server has this id, so the registry has a turn of its own.
    gateway.pool.run(SERVERS_PATH, None, POOL_STEPS, work).await.unwrap_or_else(|_| {
        let mut reply = error(StatusCode::SERVICE_UNAVAILABLE, "The registry has too many requests waiting");
        reply.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
        reply
    })
}

/// `path` is `<name>/versions` or `<name>/versions/<version>`.
fn versions(snapshot: &Snapshot, path: &str) -> Option<Value> {
    // The slash in a name is sent encoded, but some proxies decode it.
    let path = percent_decode_str(path).decode_utf8().ok()?;
    let listed = Listed::with_id(snapshot, path.split('/').nth(1)?)?;
    match path.strip_prefix(listed.name())?.strip_prefix("/versions")? {
        "" => Some(server_list(&[listed])),
        rest => listed.has_version(rest.strip_prefix('/')?).then(|| listed.to_json()),
    }
}

fn error(status: StatusCode, message: &str) -> Reply {
    json_reply(status, &json!({"error": message}))
}
