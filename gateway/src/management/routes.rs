//! From a request to its operation.

use std::net::IpAddr;
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};

use http::header::ALLOW;
use http::{Method, Request, StatusCode};
use hyper::body::Incoming;
use serde_json::Value;
use toolgate_core::settings::Size;

use super::access::admit_operator;
use super::context::Context;
use super::follower::Follower;
use super::operation::{Operation, collection_of};
use super::problem::Problem;
use super::{approvals, blocks, connections, keys, openapi, templates, tenants, usage};
use crate::config::Limits;
use crate::pages::{Reply, json_reply};
use crate::state::Gateway;
use crate::transport::http::read_unreserved;

/// It holds no data, so it needs no token.
const DOCUMENT_PATH: &str = "/api/openapi.json";
/// Every replica keeps every tenant's values in memory.
const MAX_BODY: Size = Size(64 << 10);

static OPERATIONS: LazyLock<Vec<Operation>> = LazyLock::new(|| {
    let collections = [
        templates::operations(),
        tenants::operations(),
        keys::operations(),
        blocks::operations(),
        connections::operations(),
        approvals::operations(),
        usage::operations(),
    ];
    collections.into_iter().flatten().collect()
});

/// The OpenAPI document.
pub fn document() -> &'static Value {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(|| openapi::describe(&OPERATIONS));
    &DOCUMENT
}

pub struct Management {
    pub gateway: Arc<Gateway>,
    pub follower: Arc<Follower>,
}

impl Management {
    /// Whether `path` is this API's and not the console's.
    pub fn has_path(path: &str) -> bool {
        let collection = collection_of(path);
        path == DOCUMENT_PATH || OPERATIONS.iter().any(|operation| operation.collection() == collection)
    }

    pub async fn respond(&self, request: Request<Incoming>, peer: IpAddr) -> Reply {
        self.answer(request, peer).await.unwrap_or_else(Problem::reply)
    }

    async fn answer(&self, request: Request<Incoming>, peer: IpAddr) -> Result<Reply, Problem> {
        let (gateway, snapshot) = (self.gateway.clone(), self.gateway.snapshot.load_full());
        let Some(guard) = &snapshot.settings.management else {
            return Err(Problem::not_found("The management API is off; the configuration has no `management`"));
        };
        let (mut head, body) = request.into_parts();
        if head.uri.path() == DOCUMENT_PATH {
            let reply = (head.method == Method::GET).then(|| json_reply(StatusCode::OK, document()));
            return reply.ok_or_else(|| wrong_method("GET"));
        }
        let operation = find(&head.method, head.uri.path())?;
        let operator = admit_operator(&gateway, &snapshot, guard, &head.headers, peer).await?;
        let body = read_unreserved(body, &Limits { request_body: MAX_BODY, ..snapshot.settings.limits }).await?;
        head.extensions.insert(peer);
        let request = Request::from_parts(head, body);
        let work =
            operation.start(Context { gateway, snapshot, follower: self.follower.clone(), operator, request })?;
        if operation.method == Method::GET {
            return Ok(work.await);
        }
        // This listener outlasts a drain, which would not wait for a change that starts after it.
        if self.gateway.closing.is_cancelled() {
            return Err(Problem::unavailable("The gateway is shutting down"));
        }
        if !self.gateway.has_loaded.load(Ordering::Relaxed) && operation.collection() == "tenants" {
            return Err(Problem::unavailable("The gateway is still loading, and does not know which ids are taken"));
        }
        // A change goes on when its client hangs up, so that none is stored without its audit line.
        let outcome = self.gateway.tasks.spawn(work).await;
        outcome.map_err(|_| Problem::unavailable("The change was cut short; read to see whether it was made"))
    }
}

fn find(method: &Method, path: &str) -> Result<&'static Operation, Problem> {
    let at_path = || OPERATIONS.iter().filter(|operation| operation.is_at(path));
    if let Some(operation) = at_path().find(|operation| operation.method == method) {
        return Ok(operation);
    }
    let allowed: Vec<&str> = at_path().map(|operation| operation.method.as_str()).collect();
    if allowed.is_empty() {
        return Err(Problem::not_found(format!("There is no such path; {DOCUMENT_PATH} lists them")));
    }
    Err(wrong_method(&allowed.join(", ")))
}

fn wrong_method(allowed: &str) -> Problem {
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, format!("Use one of {allowed}")).with_header(ALLOW, allowed)
}
