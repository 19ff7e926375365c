//! The admin listener.

mod metrics;

use std::sync::Arc;

use http::{Request, StatusCode};
use hyper::body::Incoming;
use metrics::Metrics;

use crate::dispatch::Gateway;
use crate::http::{Response, Service, respond};

pub struct Admin {
    metrics: Metrics,
}

impl Admin {
    pub fn new(gateway: Arc<Gateway>) -> Self {
        Self { metrics: Metrics::new(gateway) }
    }
}

impl Service for Admin {
    async fn respond(&self, request: Request<Incoming>) -> Response {
        match request.uri().path() {
            "/metrics" => respond(StatusCode::OK, metrics::CONTENT_TYPE, self.metrics.scrape().await),
            _ => respond(StatusCode::NOT_FOUND, "text/plain", "Not found\n".to_owned()),
        }
    }
}
